//! One [`Workload`](super::Workload) for each operation.

mod append;
pub(super) mod attention;
mod dequantize;
mod matmul;
mod matrix;
mod matvec;
pub(super) mod product;
mod quantize;

pub use append::AppendWorkload;
pub use attention::AttentionWorkload;
pub use matvec::MatvecWorkload;
