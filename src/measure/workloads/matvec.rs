//! A matrix times a few vectors.

use super::product::{Inputs, weights};
use crate::measure::harness::{Expected, Harness, Measured, Workload};
use crate::tuning::MatvecKnobs;
use crate::{
    BoundMatvec, Context, Matvec, MatvecBuffers, MatvecDesc, MatvecOptions, Region, Result,
};

/// The workload of a [`MatvecDesc`], with knobs in place of the configuration that a plan would choose.
#[derive(Clone, Copy, Debug)]
pub struct MatvecWorkload {
    desc: MatvecDesc,
    options: MatvecOptions,
}

impl MatvecWorkload {
    /// With no knob set, it is the descriptor's own workload.
    pub fn new(desc: MatvecDesc, knobs: MatvecKnobs) -> Self {
        Self { desc, options: MatvecOptions { knobs } }
    }
}

impl Workload for MatvecWorkload {
    const TOLERANCE: f64 = MatvecDesc::TOLERANCE;

    fn bytes(&self) -> Result<u64> {
        self.desc.bytes()
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        let (context, count) = (harness.context, harness.rotation(self.bytes()?));
        Matvec::choose(context.capabilities(), &self.desc, &self.options.knobs)?;
        let inputs = Inputs::new(context, (&self.desc).into(), harness.purpose, count)?;
        let (calls, expected) = inputs.bind(context, &self.options)?;
        let measured = harness.measure(self, &calls, &expected, |call, pass| {
            call.record(pass);
            Ok(())
        });
        measured.await
    }
}

impl Workload for MatvecDesc {
    const TOLERANCE: f64 = 1e-5;

    fn bytes(&self) -> Result<u64> {
        weights(&self.into()).bytes()
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        MatvecWorkload::new(*self, MatvecKnobs::default()).run(harness).await
    }
}

impl Inputs {
    /// A matvec for each matrix, with a new output, and what the first call leaves there.
    pub fn bind(
        &self,
        context: &Context,
        options: &MatvecOptions,
    ) -> Result<(Vec<BoundMatvec>, Expected)> {
        let plan = Matvec::plan_with(context, (&self.product).into(), options)?;
        let (output, expected) = self.output(context)?;
        let bind = |weights: &Region| {
            let (weights, x, output) = (weights.clone(), self.x.clone(), output.clone());
            plan.bind(MatvecBuffers { weights, x, output })
        };
        Ok((self.matrices.iter().map(bind).collect::<Result<_>>()?, expected))
    }
}
