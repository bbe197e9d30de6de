//! Cutting operands at rows, into pieces that one dispatch can bind.

use std::ops::Range;

use crate::error::{ensure, ensure_multiple, ensure_range};
use crate::gpu::Window;
pub(crate) use crate::problem::row_bytes;
use crate::{Capabilities, Error, Format, Region, Result};

/// Rows and columns for `elements` that have no shape: the longest short rows that divide them.
pub(crate) fn flat_shape(format: Format, elements: u64) -> Result<(u32, u32)> {
    format.ensure_whole_blocks("an element count of", elements)?;
    // Every block length is a power of two up to 256.
    let columns = 1 << elements.trailing_zeros().min(8);
    ensure_range("the element count", elements, 0..=u64::from(u32::MAX) * u64::from(columns))?;
    Ok(((elements / u64::from(columns)) as u32, columns))
}

/// How many rows of `row_len` a slice of `len` holds. Fails unless that is a whole number.
pub(crate) fn row_count(what: &'static str, len: usize, row_len: u64) -> Result<u32> {
    ensure_multiple(what, len as u64, row_len)?;
    ensure_range(what, len as u64, 0..=u64::from(u32::MAX) * row_len)?;
    Ok((len as u64 / row_len) as u32)
}

/// Requires indices where the plan has them, and only there.
pub(crate) fn ensure_indices(indices: &Option<Region>, planned: bool) -> Result<()> {
    match indices {
        Some(_) => ensure(planned, "`indices`", "given", "the plan takes none"),
        None => ensure(!planned, "`indices`", "absent", "the plan needs them"),
    }
}

/// An operand as equally spaced rows.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub capabilities: &'a Capabilities,
    /// The operand's name, for errors.
    pub what: &'static str,
    pub region: &'a Region,
    /// The bytes in a row.
    pub len: u64,
    /// The bytes from one row to the next: at least `len`, and not zero.
    pub stride: u64,
    /// What the kernel takes the address of every row to be a multiple of.
    pub alignment: u32,
}

impl<'a> Rows<'a> {
    /// Rows of `len` bytes, back to back.
    pub fn packed(
        capabilities: &'a Capabilities,
        what: &'static str,
        region: &'a Region,
        len: u64,
        alignment: u32,
    ) -> Self {
        Self { capabilities, what, region, len, stride: len, alignment }
    }

    /// Requires `count` rows that a kernel can bind.
    pub fn check(&self, count: u32) -> Result<()> {
        self.region.check(self.what, self.bytes(0..count).end, self.alignment)
    }

    /// Requires that this output shares no buffer with any of `inputs`.
    pub fn check_apart(&self, inputs: impl IntoIterator<Item = Rows<'a>>) -> Result<()> {
        self.region.check_apart(self.what, inputs.into_iter().map(|rows| (rows.what, rows.region)))
    }

    /// A window on `rows`, which [`cut`] has put in one piece.
    pub fn window(&self, rows: &Range<u32>) -> Result<Window> {
        let bytes = self.bytes(rows.clone());
        let window = self.region.window(self.capabilities, self.what, bytes.clone())?;
        if !window.skip.is_multiple_of(self.alignment) {
            return Err(Error::SplitRow { what: self.what, offset: bytes.start });
        }
        Ok(window)
    }

    /// How many rows from `first` one window can hold.
    pub fn fit(&self, first: u32) -> u64 {
        let reach = self.region.reach(self.capabilities, u64::from(first) * self.stride);
        reach.checked_sub(self.len).map_or(0, |rest| rest / self.stride + 1)
    }

    fn bytes(&self, rows: Range<u32>) -> Range<u64> {
        let end =
            rows.end.checked_sub(1).map_or(0, |last| u64::from(last) * self.stride + self.len);
        u64::from(rows.start) * self.stride..end
    }
}

/// Cuts `count` rows into pieces of at most `most`, each within one window of every operand.
pub(crate) fn cut<'a>(
    operands: impl IntoIterator<Item = Rows<'a>> + Clone,
    count: u32,
    most: u64,
) -> Result<Vec<Range<u32>>> {
    let mut pieces = Vec::new();
    let mut first = 0;
    while first < count {
        let mut len = most.clamp(1, (count - first).into());
        for rows in operands.clone() {
            len = len.min(rows.fit(first));
            if len == 0 {
                let offset = u64::from(first) * rows.stride;
                return Err(Error::SplitRow { what: rows.what, offset });
            }
        }
        pieces.push(first..first + len as u32);
        first += len as u32;
    }
    Ok(pieces)
}
