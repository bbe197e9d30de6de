//! ggml's quantized formats and flash-attention decode in WGSL, through wgpu.

mod compare;
pub mod cpu;
mod error;
mod format;
pub mod gguf;
mod gpu;
mod kernels;
pub mod measure;
mod ops;
mod problem;
pub mod sample;
pub mod tuning;

pub use compare::{Comparison, Difference, compare};
pub use error::{Error, Result};
pub use format::Format;
pub use gpu::{Capabilities, Context, Options, Region, Tier};
pub use kernels::{KernelSource, kernels};
pub use ops::*;
pub use problem::{
    AttentionCase, AttentionData, AttentionDesc, AttentionOutput, CaseError, EMPTY_LOG_SUM_EXP,
    MaskDesc, Paging, Strides, Visibility,
};
pub use {half, wgpu};
