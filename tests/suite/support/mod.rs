//! What several test modules share.

pub mod device;
pub mod gguf;
