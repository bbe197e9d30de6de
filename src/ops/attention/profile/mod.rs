//! Attention's part of a profile: its shapes and entries, and which of them still hold.

mod entry;
mod export;
mod measured;
mod shape;
mod stale;

pub use entry::Entry;
pub(crate) use entry::SCHEMA;
pub use shape::Shape;
pub(super) use stale::is_stale;
