//! The matrix kernel, `wgsl/kernels/attention_matrix.wgsl`.

mod config;
mod geometry;
mod rules;

pub use config::MatrixConfig;
pub(super) use rules::{candidates, suits};
