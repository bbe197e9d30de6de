//! Matrix products from slices to a vector, in one call.

use super::{Matmul, MatmulBuffers};
use crate::{Context, MatmulDesc, Result};

impl Matmul {
    /// Uploads the operands, multiplies the most tokens, and returns the output, which starts as zeros.
    /// `bias` is empty if the descriptor has none.
    pub async fn run(&self, weights: &[u8], x: &[f32], bias: &[f32]) -> Result<Vec<f32>> {
        let (context, product) = (&self.context, &self.product);
        product.check_lengths(weights, x, bias)?;
        let out = context.allocate(self.out_bytes(), 4)?;
        let bound = self.bind(&MatmulBuffers {
            weights: context.upload(weights, product.row_bytes().into())?,
            x: context.upload(x, 4 * u64::from(product.x_stride))?,
            bias: context.upload(bias, 4)?,
            out: out.clone(),
        })?;
        context.run(|pass| bound.record(pass, product.vectors)).await?;
        context.download(&out).await
    }

    /// [`Matmul::run`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn run_blocking(&self, weights: &[u8], x: &[f32], bias: &[f32]) -> Result<Vec<f32>> {
        pollster::block_on(self.run(weights, x, bias))
    }
}

impl Context {
    /// [`cpu::matmul`](crate::cpu::matmul), on the GPU.
    pub async fn matmul(
        &self,
        desc: &MatmulDesc,
        weights: &[u8],
        x: &[f32],
        bias: &[f32],
    ) -> Result<Vec<f32>> {
        Matmul::plan(self, desc)?.run(weights, x, bias).await
    }

    /// [`Context::matmul`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn matmul_blocking(
        &self,
        desc: &MatmulDesc,
        weights: &[u8],
        x: &[f32],
        bias: &[f32],
    ) -> Result<Vec<f32>> {
        pollster::block_on(self.matmul(desc, weights, x, bias))
    }
}
