//! ggml's quantized formats and flash-attention decode in WGSL, through wgpu.
//!
//! Start with a [`Context`], on your own device or on one that it opens. Each operation is planned
//! once, bound to its buffers once, and recorded into your compute pass as often as needed:
//!
//! | Operation | On slices, in one call | CPU reference |
//! |---|---|---|
//! | [`Dequantize`] | [`Context::dequantize`], [`Context::gather`] | [`cpu::dequantize`] |
//! | [`Matvec`] | [`Context::matvec`] | [`cpu::matvec`] |
//! | [`Quantize`] | [`Context::quantize`] | [`cpu::quantize`] |
//! | [`Attention`], [`KvCache`] | [`Context::attention`] | [`cpu::attention`] |
//! | [`Merge`] | [`Context::merge`] | [`cpu::merge`] |
//!
//! [`compare`] measures a result against its reference, and [`gguf`] finds a model's tensors.
//!
//! Descriptors, options and knobs gain fields as operations gain features. End a literal of one with
//! `..` and its `new` or `default`, and it keeps its meaning.

/// Runs the README's example as a doctest.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

mod apple;
mod capabilities;
mod case;
mod compare;
pub mod cpu;
mod error;
mod format;
mod format_checks;
pub mod gguf;
mod gpu;
mod hardware;
mod kernels;
#[cfg(test)]
#[path = "../tests/suite/support/logs.rs"]
mod logs;
pub mod measure;
mod ops;
mod problem;
mod profile;
pub mod sample;
mod shader;
mod targets;
pub mod tuning;

pub use capabilities::{Capabilities, Tier};
pub use case::{AttentionCase, CaseError};
pub use compare::{Comparison, Difference, compare};
pub use error::{Error, Result};
pub use format::Format;
pub use gpu::{Context, Options, Region};
pub use hardware::{Hardware, Vendor};
pub use kernels::{KernelSource, kernels};
pub use ops::*;
pub use problem::{
    AttentionData, AttentionDesc, AttentionOutput, EMPTY_LOG_SUM_EXP, MaskDesc, MatmulDesc, Paging,
    Strides, Visibility,
};
pub use {half, wgpu};
