//! Products from slices to a vector, in one call.

use super::{Matvec, MatvecBuffers, MatvecDesc};
use crate::error::ensure_length;
use crate::ops::product::Product;
use crate::ops::rows::{row_bytes, row_count};
use crate::{Context, Format, Result};

impl Matvec {
    /// Uploads `weights` and `x`, multiplies them, and returns the output, which starts as zeros.
    pub async fn run(&self, weights: &[u8], x: &[f32]) -> Result<Vec<f32>> {
        let (context, product) = (&self.context, Product::from(&self.desc));
        product.check_lengths(weights, x, &[])?;
        let output = context.allocate(self.output_bytes(), 4)?;
        let bound = self.bind(MatvecBuffers {
            weights: context.upload(weights, product.row_bytes().into())?,
            x: context.upload(x, 4 * u64::from(product.x_stride))?,
            output: output.clone(),
        })?;
        context.run_launches(&bound.0, &output).await
    }

    /// [`Matvec::run`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn run_blocking(&self, weights: &[u8], x: &[f32]) -> Result<Vec<f32>> {
        pollster::block_on(self.run(weights, x))
    }
}

impl Context {
    /// Multiplies a matrix of `rows` rows of `columns` weights by each vector in `x`, on the GPU.
    /// The arguments and the result are those of [`cpu::matvec`](crate::cpu::matvec), with from 1 to
    /// [`Matvec::MAX_VECTORS`] vectors.
    pub async fn matvec(
        &self,
        format: Format,
        weights: &[u8],
        rows: u32,
        columns: u32,
        x: &[f32],
    ) -> Result<Vec<f32>> {
        ensure_length("the matrix", weights.len(), row_bytes(format, columns)? * u64::from(rows))?;
        let vectors = row_count("the length of x", x.len(), columns.into())?;
        let desc = MatvecDesc { vectors, ..MatvecDesc::new(format, rows, columns) };
        Matvec::plan(self, desc)?.run(weights, x).await
    }

    /// [`Context::matvec`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn matvec_blocking(
        &self,
        format: Format,
        weights: &[u8],
        rows: u32,
        columns: u32,
        x: &[f32],
    ) -> Result<Vec<f32>> {
        pollster::block_on(self.matvec(format, weights, rows, columns, x))
    }
}
