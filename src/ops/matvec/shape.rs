//! The shapes that matvec's entries are kept under.

use std::fmt;

use super::desc::MatvecDesc;
use crate::Format;

/// The part of a product that a profile tells apart. The fields are those of [`MatvecDesc`], from
/// which it converts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "they are fields of `MatvecDesc`")]
#[non_exhaustive]
pub struct MatvecShape {
    pub format: Format,
    pub rows: u32,
    pub columns: u32,
    pub vectors: u32,
}

impl MatvecShape {
    /// What the tuner times: a product that overwrites its output.
    pub(crate) fn desc(&self) -> MatvecDesc {
        let &Self { format, rows, columns, vectors } = self;
        MatvecDesc { vectors, ..MatvecDesc::new(format, rows, columns) }
    }
}

impl From<&MatvecDesc> for MatvecShape {
    fn from(&MatvecDesc { format, rows, columns, vectors, .. }: &MatvecDesc) -> Self {
        Self { format, rows, columns, vectors }
    }
}

impl fmt::Display for MatvecShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { rows, columns, vectors, .. }, format) = (self, self.format.name());
        write!(
            f,
            "format={} rows={rows} columns={columns} vectors={vectors}",
            format.to_lowercase()
        )
    }
}
