//! What an operation states so that profiles can hold its configurations, and all that follows from it.

mod entry;
mod fields;
mod operation;
mod stale;

pub use entry::Entry;
pub(super) use fields::Fields;
pub(crate) use operation::Tunable;
