//! The shape of a product, as matvec and matmul both see it.

use crate::error::{ensure_length, ensure_range};
use crate::{Format, Result};

/// The longest row, in elements. Its bytes and its f32 form both fit a `u32` with room to spare.
const MAX_COLUMNS: u64 = 1 << 28;

/// The bytes in a row of `columns` elements. Fails unless that is a row that kernels can take.
pub(crate) fn row_bytes(format: Format, columns: u32) -> Result<u64> {
    ensure_range("the number of columns", columns, 1..=MAX_COLUMNS)?;
    format.ensure_whole_blocks("a row length of", columns)?;
    format.bytes_for(columns.into())
}

/// `out = weights x`, with whatever is added to that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Product {
    pub format: Format,
    pub rows: u32,
    pub columns: u32,
    /// How many vectors there are, or the most that there can be if that is `recorded`.
    pub vectors: u32,
    pub recorded: bool,
    /// Elements from one vector of x to the next, and from one of the output to the next.
    pub x_stride: u32,
    pub out_stride: u32,
    pub bias: bool,
    pub accumulate: bool,
}

impl Product {
    /// The bytes in a row of the matrix, whose shape has been checked.
    pub fn row_bytes(&self) -> u32 {
        self.columns / self.format.block_len() * self.format.block_bytes()
    }

    /// What kernels take the address of every row of weights to be a multiple of.
    pub fn weights_alignment(&self) -> u32 {
        1 << self.row_bytes().trailing_zeros().min(4)
    }

    /// Requires slices that hold just the operands.
    pub fn check_lengths(&self, weights: &[u8], x: &[f32], bias: &[f32]) -> Result<()> {
        let last = u64::from(self.vectors - 1) * u64::from(self.x_stride);
        ensure_length(
            "the matrix",
            weights.len(),
            u64::from(self.row_bytes()) * u64::from(self.rows),
        )?;
        ensure_length("x", x.len(), last + u64::from(self.columns))?;
        ensure_length("the bias", bias.len(), u64::from(self.bias) * u64::from(self.rows))
    }

    /// The size of the output.
    pub fn out_bytes(&self) -> u64 {
        4 * (u64::from(self.vectors - 1) * u64::from(self.out_stride) + u64::from(self.rows))
    }
}
