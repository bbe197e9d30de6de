//! What attention and products compute, in terms that the CPU reference and the GPU share.

mod data;
mod desc;
mod layout;
mod matmul;
mod product;

pub use data::{AttentionData, AttentionOutput};
pub use desc::{AttentionDesc, EMPTY_LOG_SUM_EXP, MaskDesc, Paging, Strides, Visibility};
pub(crate) use layout::{Layout, Operand};
pub use matmul::MatmulDesc;
pub(crate) use product::{Product, row_bytes};
