//! Timing operations on the device.

mod bandwidth;
mod inputs;
mod timing;

pub use inputs::{repeat, rotation, sampled};
pub use timing::{Timer, Timing};
