//! The vec kernel, `wgsl/kernels/attention_vec.wgsl`.

mod budget;
mod config;
mod geometry;
mod rules;

pub use config::VecConfig;
pub(super) use rules::candidates;
