//! Timing operations on the device.

mod bandwidth;
mod inputs;
mod overhead;
mod timing;
mod tune;

pub use inputs::{repeat, rotation, sampled};
pub use overhead::planning;
pub use timing::{Timer, Timing};
pub use tune::{Progress, TuneOptions, TunedCell, TunedTime, tune};
