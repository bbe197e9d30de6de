//! The operations. Each is planned once, bound once, and recorded as often as needed.

mod quantize;
mod rows;

pub use quantize::{BoundQuantize, Quantize, QuantizeBuffers, QuantizeDesc};
