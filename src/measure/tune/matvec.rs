//! Matvec, as the search sees it.

use super::options::TuneOptions;
use super::space::{Bucket, Rig, Space, copies};
use crate::measure::harness::{Expected, Purpose, Workload};
use crate::measure::workloads::product::Inputs;
use crate::ops::matvec::moves;
use crate::tuning::{MatvecConfig, MatvecKnobs, MatvecShape};
use crate::{BoundMatvec, Capabilities, Context, MatvecDesc, MatvecOptions, Result};

/// About how many weights a candidate is checked on.
const CHECKED_WEIGHTS: u32 = 1 << 21;

impl Space for MatvecShape {
    const UNIT: &str = "rows";

    type Rig = MatvecRig;

    fn start(options: &TuneOptions) -> MatvecKnobs {
        options.matvec_start
    }

    fn admit(&self, context: &Context) -> Result<()> {
        let count = copies(context, self.desc().bytes()?);
        Inputs::admit(context, (&self.desc()).into(), Purpose::Benchmark, count)?;
        Inputs::admit(context, (&checked(self)).into(), Purpose::Check, 1)
    }

    fn buckets(&self, _: &Context, _: u32) -> Vec<Bucket> {
        vec![Bucket { start: 0, sizes: vec![self.rows] }]
    }

    /// A large matrix takes longer than a chain should for a single call.
    fn weight(&self, _: u32) -> f64 {
        1.0 + self.desc().bytes().map_or(0.0, |bytes| bytes as f64 / 400e6)
    }

    fn kind(config: &MatvecConfig) -> u32 {
        moves::kind(config)
    }

    fn near(&self, _: &Capabilities, config: &MatvecConfig) -> Vec<MatvecKnobs> {
        moves::near(&self.desc(), config)
    }

    fn far(&self, capabilities: &Capabilities, config: &MatvecConfig) -> Vec<MatvecKnobs> {
        moves::far(capabilities, &self.desc(), config)
    }
}

/// The product that is checked. The rows are no part of the shader, so it has fewer: an odd number,
/// which leaves a workgroup part empty.
fn checked(shape: &MatvecShape) -> MatvecDesc {
    let rows = (CHECKED_WEIGHTS / shape.columns).max(32) | 1;
    MatvecDesc { rows: rows.min(shape.rows), ..shape.desc() }
}

/// Matvec's workload, with inputs that all candidates share.
pub(super) struct MatvecRig {
    checked: Inputs,
    timed: Inputs,
}

impl Rig<MatvecShape> for MatvecRig {
    const TOLERANCE: f64 = MatvecDesc::TOLERANCE;
    const CHECKED_SIZE: u32 = 0;

    type Call = BoundMatvec;

    fn new(context: &Context, shape: &MatvecShape) -> Result<Self> {
        let count = copies(context, shape.desc().bytes()?);
        Ok(Self {
            checked: Inputs::new(context, (&checked(shape)).into(), Purpose::Check, 1)?,
            timed: Inputs::new(context, (&shape.desc()).into(), Purpose::Benchmark, count)?,
        })
    }

    fn checked(&self, context: &Context, config: &MatvecConfig) -> Result<(BoundMatvec, Expected)> {
        let options = MatvecOptions { knobs: (*config).into() };
        let (mut calls, expected) = self.checked.bind(context, &options)?;
        Ok((calls.remove(0), expected))
    }

    fn timed(
        &mut self,
        context: &Context,
        config: &MatvecConfig,
        _: u32,
        _: impl FnOnce(),
    ) -> Result<Vec<BoundMatvec>> {
        Ok(self.timed.bind(context, &MatvecOptions { knobs: (*config).into() })?.0)
    }

    fn record(call: &BoundMatvec, pass: &mut wgpu::ComputePass<'_>, _: u32) -> Result<()> {
        call.record(pass);
        Ok(())
    }
}
