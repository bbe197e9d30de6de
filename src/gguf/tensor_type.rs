//! The types that a tensor's elements can have.

use std::fmt;

use crate::Format;

/// The type of a tensor's elements. It prints as ggml spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TensorType {
    /// A format that decodes to f32.
    Format(Format),
    /// Signed 8-bit integers.
    I8,
    /// Signed 16-bit integers.
    I16,
    /// Signed 32-bit integers.
    I32,
    /// Signed 64-bit integers.
    I64,
    /// IEEE double precision.
    F64,
}

impl TensorType {
    /// The elements and the bytes in a block.
    pub(super) fn block(self) -> (u64, u64) {
        match self {
            Self::Format(format) => (format.block_len().into(), format.block_bytes().into()),
            Self::I8 => (1, 1),
            Self::I16 => (1, 2),
            Self::I32 => (1, 4),
            Self::I64 | Self::F64 => (1, 8),
        }
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Format(format) => format.fmt(f),
            plain => f.pad(&format!("{plain:?}")),
        }
    }
}
