//! A quantized matrix times a few vectors, without expanding the matrix.

mod desc;
mod geometry;
mod plan;
mod shader;

pub use desc::MatvecDesc;
pub(super) use geometry::Geometry;
pub use plan::{BoundMatvec, Matvec, MatvecBuffers};
