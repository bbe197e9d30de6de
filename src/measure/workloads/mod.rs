//! One [`Workload`](super::Workload) for each operation.

mod append;
pub(super) mod attention;
mod dequantize;
mod matrix;
mod matvec;
mod quantize;

pub use append::AppendWorkload;
pub use attention::AttentionWorkload;
