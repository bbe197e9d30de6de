//! Attention over a KV cache: plan once, bind once, record for every token.
//!
//! `vec` and `matrix` are the kernels. Each owns its configuration, its default rules, its limits and
//! its tuning moves, and builds on `tiling`, `shader` and `fused_merge`. `config` is either one's
//! configuration, `planner` chooses that, and `plan` compiles it.

mod bind;
mod config;
mod cuts;
mod fused_merge;
mod helpers;
mod knobs;
mod matrix;
pub(super) mod merge;
mod params;
mod plan;
mod planner;
pub(crate) mod profile;
mod record;
mod scratch;
mod shader;
mod splits;
mod tiling;
mod vec;

pub use bind::AttentionBuffers;
pub(crate) use bind::Gate;
pub use config::Config;
pub(crate) use knobs::Knob;
pub use knobs::{Kernel, Knobs};
pub use matrix::MatrixConfig;
pub use merge::{BoundMerge, Merge, MergeBuffers, MergeDesc, Partial};
pub use plan::Attention;
pub use planner::PlanOptions;
pub use record::BoundAttention;
pub use tiling::Tiling;
pub use vec::VecConfig;
