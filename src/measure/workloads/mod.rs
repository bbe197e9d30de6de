//! One [`Workload`](super::Workload) for each operation.

mod append;
pub(super) mod attention;
mod dequantize;
mod matrix;
pub(super) mod matvec;
mod quantize;

pub use append::AppendWorkload;
pub use attention::AttentionWorkload;
pub use matvec::MatvecWorkload;
