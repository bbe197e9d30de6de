//! The kernel with integer dots, `wgsl/kernels/matvec_int8.wgsl`.

mod rules;
mod staging;

pub(super) use rules::{default_config, suits};
pub(super) use staging::{check, shader};
