//! What a matrix product computes.

use super::product::{Product, row_bytes};
use crate::error::{ensure_multiple, ensure_range};
use crate::{Format, Result};

/// What a [`Matmul`](crate::Matmul) does: for each token, `out = weights x + bias`.
///
/// More options may come, so end a literal with `..MatmulDesc::new(..)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatmulDesc {
    /// The matrix's format.
    pub format: Format,
    /// Rows in the matrix, and so elements in each token's output.
    pub rows: u32,
    /// Elements in a row and in each token's input: a whole number of blocks.
    pub columns: u32,
    /// The most tokens that a call has, up to 2^20. Each call says how many it has.
    pub tokens: u32,
    /// Elements from one token's input to the next, if that is more than `columns`. It is a multiple
    /// of 4 if `columns` is.
    pub x_stride: Option<u32>,
    /// Elements from one token's output to the next, if that is more than `rows`. Those between are left alone.
    pub out_stride: Option<u32>,
    /// Whether there is a bias.
    pub bias: bool,
    /// Whether the results are added to the output, as in a residual connection.
    pub accumulate: bool,
}

impl MatmulDesc {
    /// Multiplies up to `tokens` tokens that lie back to back, and overwrites the output.
    pub fn new(format: Format, rows: u32, columns: u32, tokens: u32) -> Self {
        Self {
            format,
            rows,
            columns,
            tokens,
            x_stride: None,
            out_stride: None,
            bias: false,
            accumulate: false,
        }
    }

    pub(crate) fn checked(&self) -> Result<Product> {
        let Self { format, rows, columns, tokens, bias, accumulate, .. } = *self;
        let (x_stride, out_stride) =
            (self.x_stride.unwrap_or(columns), self.out_stride.unwrap_or(rows));
        row_bytes(format, columns)?;
        ensure_range("the number of tokens", tokens, 1..=1 << 20)?;
        ensure_range("x_stride", x_stride, columns.into()..=u32::MAX.into())?;
        ensure_multiple("x_stride", x_stride, if columns.is_multiple_of(4) { 4u32 } else { 1 })?;
        ensure_range("out_stride", out_stride, rows.into()..=u32::MAX.into())?;
        Ok(Product {
            format,
            rows,
            columns,
            vectors: tokens,
            recorded: true,
            x_stride,
            out_stride,
            bias,
            accumulate,
        })
    }
}
