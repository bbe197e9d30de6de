//! What several test modules share.

pub mod device;
pub mod fenced;
pub mod gguf;
mod logs;
pub mod targets;

pub use logs::{logged, logged_at};
