//! Timing operations on the device.

mod bandwidth;
mod check;
mod inputs;
mod overhead;
mod timing;
mod tune;

pub(crate) use bandwidth::copy_shader;
pub use check::{CheckItem, CheckReport, Measured, check};
pub use inputs::{repeat, rotation, sampled};
pub use overhead::planning;
pub use timing::{Timer, Timing};
pub use tune::{Progress, TuneOptions, TunedCell, TunedTime, tune};
