//! What an operation states so that the search can tune it: its moves and its workload.

use wgpu::WasmNotSendSync;

use super::options::TuneOptions;
use crate::measure::harness::Expected;
use crate::measure::inputs::rotation;
use crate::ops::tunable::Tunable;
use crate::{Capabilities, Context, Result};

/// A shape, and the configurations that the search may try for it.
///
/// A move is any set of knobs. Many are illegal, and [`Tunable::choose`] says which.
pub(super) trait Space: Tunable {
    /// What a size counts, for messages.
    const UNIT: &str;

    /// Its workload on a real device.
    type Rig: Rig<Self>;

    /// Where the search starts, if the caller says so.
    fn start(options: &TuneOptions) -> Self::Knobs;

    /// Refuses a shape that is too large to be checked or timed at all.
    fn admit(&self, context: &Context) -> Result<()>;

    /// The buckets to tune, shortest first, for calls of up to `keys` keys.
    fn buckets(&self, context: &Context, keys: u32) -> Vec<Bucket>;

    /// How much of the budget it needs, beside a shape of one bucket that needs 1.
    fn weight(&self, keys: u32) -> f64;

    /// Configurations of different kinds are too far apart for a step to lead from a good one to
    /// another. The search follows the best of each kind.
    fn kind(config: &Self::Config) -> u32;

    /// The moves to try first, the most promising first.
    fn near(&self, capabilities: &Capabilities, config: &Self::Config) -> Vec<Self::Knobs>;

    /// The moves to try when those are done.
    fn far(&self, capabilities: &Capabilities, config: &Self::Config) -> Vec<Self::Knobs>;

    /// The dispatch, if a knob sets its workgroups without changing the shader. The search then scans that.
    fn spread(_config: &Self::Config) -> Option<Spread> {
        None
    }

    /// `config` with that knob set, or left to the rules.
    fn with_workgroups(config: &Self::Config, _workgroups: Option<u32>) -> Self::Knobs {
        (*config).into()
    }

    /// The knobs that tell one compiled kernel from another.
    fn kernel_of(config: &Self::Config) -> Self::Knobs {
        Self::with_workgroups(config, None)
    }
}

/// A range of sizes that has an entry of its own.
pub(super) struct Bucket {
    pub start: u32,
    /// The sizes at which it is timed, ascending. There is one at least.
    pub sizes: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub workgroups: u32,
    /// The threads of each.
    pub threads: u32,
}

/// A shape's inputs on the GPU, and any configuration's calls on them.
pub(super) trait Rig<S: Tunable>: Sized + WasmNotSendSync {
    /// The highest NMSE that passes.
    const TOLERANCE: f64;
    /// The size of the call that is checked.
    const CHECKED_SIZE: u32;

    /// A plan with its buffers.
    type Call: WasmNotSendSync;

    /// Makes the inputs of the check.
    fn new(context: &Context, shape: &S) -> Result<Self>;

    /// A call on those inputs with a new output, and what belongs there.
    fn checked(&self, context: &Context, config: &S::Config) -> Result<(Self::Call, Expected)>;

    /// The calls that a timed chain rotates over. `release` drops all earlier ones, and so their memory.
    fn timed(
        &mut self,
        context: &Context,
        config: &S::Config,
        size: u32,
        release: impl FnOnce(),
    ) -> Result<Vec<Self::Call>>;

    fn record(call: &Self::Call, pass: &mut wgpu::ComputePass<'_>, size: u32) -> Result<()>;
}

/// How many inputs of `bytes` a chain rotates over, so that the GPU's own cache does not hold them.
pub(super) fn copies(context: &Context, bytes: u64) -> u32 {
    // An input this large evicts itself. Each candidate binds them all, so they are not too many.
    if bytes >= 256 << 20 { 1 } else { rotation(context, bytes).min(64) }
}
