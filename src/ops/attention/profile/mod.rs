//! Attention's part of a profile: its shapes and entries, and those as rows of the Apple table.

mod entry;
mod export;
mod shape;

pub use shape::Shape;
