//! ggml's quantized formats and flash-attention decode in WGSL, through wgpu.

mod error;
mod format;
pub mod tuning;

pub use error::{Error, Result};
pub use format::Format;
pub use wgpu;
