//! Checking and timing operations on the device.
//!
//! Each operation has one [`Workload`], which makes its inputs, its expected output and its chain of
//! calls. The [self-check](check), [`Timer::measure`] and the [tuner](tune) all run those.

mod bandwidth;
mod check;
mod harness;
mod inputs;
mod overhead;
mod timer;
mod tune;
mod workloads;

pub(crate) use bandwidth::copy_shader;
pub use check::{CheckItem, CheckReport, check};
pub use harness::{Harness, Measured, Workload};
pub use inputs::{rotation, sampled};
pub use overhead::{BareAttention, planning};
pub use timer::{Timer, Timing};
pub use tune::{Progress, TuneOptions, TunedCell, TunedTime, tune, tune_all};
pub use workloads::{AppendWorkload, AttentionWorkload, MatvecWorkload};
