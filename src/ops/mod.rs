//! The operations. Each is planned once, bound once, and recorded as often as needed.

pub(crate) mod attention;
mod cache;
pub(crate) mod choice;
mod decoders;
mod dequantize;
mod knobs;
mod launches;
pub(crate) mod matmul;
pub(crate) mod matvec;
pub(crate) mod product;
pub(crate) mod profile;
mod quantize;
mod rows;
pub(crate) mod runs;
pub(crate) mod tunable;
pub(crate) mod variants;

pub use attention::{
    Attention, AttentionBuffers, BoundAttention, BoundMerge, Merge, MergeBuffers, MergeDesc,
    Partial, PlanOptions,
};
pub use cache::{KvCache, KvCacheDesc, KvLayer, LayerBuffers, Step};
pub use decoders::{Decoder, decoder_wgsl};
pub use dequantize::{BoundDequantize, Dequantize, DequantizeBuffers, DequantizeDesc, Float};
pub use matmul::{BoundMatmul, Matmul, MatmulBuffers};
pub use matvec::{BoundMatvec, Matvec, MatvecBuffers, MatvecDesc, MatvecOptions};
pub use quantize::{BoundQuantize, Quantize, QuantizeBuffers, QuantizeDesc};
