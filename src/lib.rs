//! ggml's quantized formats and flash-attention decode in WGSL, through wgpu.

mod compare;
pub mod cpu;
mod error;
mod format;
pub mod gguf;
pub mod sample;
pub mod tuning;

pub use compare::{Comparison, Difference, compare};
pub use error::{Error, Result};
pub use format::Format;
pub use wgpu;
