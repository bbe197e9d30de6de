//! What an attention call computes, in terms that the CPU reference and the GPU share.

mod data;
mod desc;
mod layout;

pub use data::{AttentionData, AttentionOutput};
pub use desc::{AttentionDesc, EMPTY_LOG_SUM_EXP, MaskDesc, Paging, Strides, Visibility};
pub(crate) use layout::{Layout, Operand};
