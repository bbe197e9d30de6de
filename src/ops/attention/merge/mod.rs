//! Merging partial results: the splits of one call, or the caller's own segments.

mod kernel;
mod pair;
mod splits;

pub(in crate::ops) use kernel::shaders;
pub(super) use kernel::{BoundMergePart, COMBINE_FLOATS, Target, add_combine_values};
pub use pair::{BoundMerge, Merge, MergeBuffers, MergeDesc, Partial};
pub(super) use splits::of_splits;
