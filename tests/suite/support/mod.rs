//! What several test modules share.

pub mod coverage;
pub mod device;
pub mod fenced;
pub mod gguf;
mod logs;
pub mod matvec;
pub mod targets;

pub use coverage::sweep;
pub use logs::{logged, logged_at};
