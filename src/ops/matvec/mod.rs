//! A quantized matrix times a few vectors, without expanding the matrix.

mod config;
mod desc;
mod floats;
mod geometry;
mod helpers;
mod integers;
mod knobs;
pub(crate) mod moves;
mod plan;
mod planner;
mod profile;
mod rules;
mod shape;

pub use config::MatvecConfig;
pub use desc::MatvecDesc;
pub use knobs::MatvecKnobs;
pub use plan::{BoundMatvec, Matvec, MatvecBuffers};
pub use planner::MatvecOptions;
pub(crate) use rules::default_config;
pub use shape::MatvecShape;
