//! A quantized matrix times any number of tokens, without expanding the matrix.

pub(crate) mod floats;
mod helpers;
pub(crate) mod matrix;
mod pack;
mod plan;
pub(crate) mod stages;
pub(super) mod variants;

pub use plan::{BoundMatmul, Matmul, MatmulBuffers};
