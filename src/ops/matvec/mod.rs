//! A quantized matrix times a few vectors, without expanding the matrix.

mod config;
mod desc;
mod geometry;
mod plan;
mod rules;
mod shader;

pub use config::MatvecConfig;
pub use desc::MatvecDesc;
pub(crate) use geometry::Geometry;
pub use plan::{BoundMatvec, Matvec, MatvecBuffers};
pub(crate) use rules::default_config;
