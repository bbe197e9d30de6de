//! What a product computes.

use crate::Format;
use crate::ops::product::Product;

pub(super) const MAX_VECTORS: u32 = 8;

/// What a [`Matvec`](crate::Matvec) does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatvecDesc {
    /// The matrix's format.
    pub format: Format,
    /// Rows in the matrix, and so elements in each output vector.
    pub rows: u32,
    /// Elements in a row and in each input vector: a whole number of blocks.
    pub columns: u32,
    /// Input vectors, from 1 to [`Matvec::MAX_VECTORS`](crate::Matvec::MAX_VECTORS).
    pub vectors: u32,
    /// Whether the products are added to the output, as in a residual connection.
    pub accumulate: bool,
}

impl MatvecDesc {
    /// Multiplies one vector, and overwrites the output.
    pub fn new(format: Format, rows: u32, columns: u32) -> Self {
        Self { format, rows, columns, vectors: 1, accumulate: false }
    }
}

impl From<&MatvecDesc> for Product {
    fn from(&MatvecDesc { format, rows, columns, vectors, accumulate }: &MatvecDesc) -> Self {
        let (x_stride, out_stride) = (columns, rows);
        Self {
            format,
            rows,
            columns,
            vectors,
            recorded: false,
            x_stride,
            out_stride,
            bias: false,
            accumulate,
        }
    }
}

impl From<&Product> for MatvecDesc {
    /// The part of a product that a configuration depends on.
    fn from(&Product { format, rows, columns, vectors, accumulate, .. }: &Product) -> Self {
        Self { format, rows, columns, vectors, accumulate }
    }
}
