//! A matrix times the descriptor's most tokens.

use super::product::{Inputs, vector_bytes, weights};
use crate::error::ensure;
use crate::measure::harness::{Harness, Measured, Workload};
use crate::{Context, Matmul, MatmulBuffers, MatmulDesc, MatvecDesc, Region, Result};

impl Workload for MatmulDesc {
    const TOLERANCE: f64 = MatvecDesc::TOLERANCE;

    fn bytes(&self) -> Result<u64> {
        let plain = self.x_stride.is_none() && self.out_stride.is_none() && !self.bias;
        ensure(plain, "a stride or the bias", "set", "the workload has neither")?;
        let product = self.checked()?;
        Ok(weights(&product).bytes()? + vector_bytes(&product))
    }

    fn chain(&self) -> u32 {
        32
    }

    fn prepare(&self, context: &Context) {
        drop(Matmul::plan(context, self));
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        self.bytes()?;
        let (context, product) = (harness.context, self.checked()?);
        // As for the peers, a chain of small matrices grows no longer to rotate over more of them.
        let count = harness.rotation(weights(&product).bytes()?).min(self.chain());
        let inputs = Inputs::new(context, product, harness.purpose, count)?;
        let (plan, (out, expected)) = (Matmul::plan(context, self)?, inputs.output(context)?);
        let bind = |weights: &Region| {
            plan.bind(&MatmulBuffers::new(weights.clone(), inputs.x.clone(), out.clone()))
        };
        let calls = inputs.matrices.iter().map(bind).collect::<Result<Vec<_>>>()?;
        harness.measure(self, &calls, &expected, |call, pass| call.record(pass, self.tokens)).await
    }
}
