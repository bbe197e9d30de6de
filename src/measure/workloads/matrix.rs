//! The random matrix that the workloads on weights read.

use std::ops::Range;

use crate::error::ensure_range;
use crate::measure::harness::Purpose;
use crate::measure::inputs::{ensure_room, sampled};
use crate::{Context, Format, Region, Result, sample};

/// Rows at each end of a benchmark's output that are checked.
const END_ROWS: u32 = 16;
/// Bytes on the host for each element that is checked: its input and a few copies as f32.
const CHECK_BYTES: u64 = 32;

/// The shape of a matrix.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub format: Format,
    pub rows: u32,
    pub columns: u32,
}

/// Random matrices on the GPU.
pub(super) struct Matrices {
    pub regions: Vec<Region>,
    /// The rows of the first that are checked, in equally long ranges, with their bytes.
    pub checked: Vec<(Range<u32>, Vec<u8>)>,
}

impl Matrix {
    pub fn bytes(self) -> Result<u64> {
        ensure_range("the number of rows", self.rows, 1..=u32::MAX.into())?;
        ensure_range("the row length", self.columns, 1..=1 << 28)?;
        Ok(u64::from(self.rows) * self.format.bytes_for(self.columns.into())?)
    }

    /// Requires room for `count` matrices and for `other_bytes` of other operands.
    pub fn admit(
        self,
        context: &Context,
        purpose: Purpose,
        count: u32,
        other_bytes: u64,
    ) -> Result<()> {
        let device = u64::from(count) * self.bytes()? + other_bytes;
        let checked = if purpose == Purpose::Check { self.rows } else { 2 * END_ROWS };
        let host = (u64::from(checked) * u64::from(self.columns)).saturating_mul(CHECK_BYTES);
        ensure_room(context, device, host)
    }

    /// `count` matrices, if [`Self::admit`] allows them.
    pub fn sample(
        self,
        context: &Context,
        purpose: Purpose,
        count: u32,
        other_bytes: u64,
    ) -> Result<Matrices> {
        self.admit(context, purpose, count, other_bytes)?;
        let Self { format, rows, columns } = self;
        let row_bytes = format.bytes_for(columns.into())?;
        if purpose == Purpose::Check {
            let bytes = sample::blocks(format, 1, u64::from(rows) * u64::from(columns))?;
            let regions = vec![context.upload(&bytes, row_bytes)?];
            return Ok(Matrices { regions, checked: vec![(0..rows, bytes)] });
        }

        let (first, pattern) = sampled(context, format, 0, rows, columns)?;
        let mut regions = vec![first];
        for seed in 1..count {
            regions.push(sampled(context, format, seed.into(), rows, columns)?.0);
        }
        let pattern = Vec::from_iter(pattern.chunks(row_bytes as usize));
        let with_bytes = |rows: Range<u32>| {
            let bytes = rows.clone().map(|row| pattern[row as usize % pattern.len()]);
            (rows, Vec::from_iter(bytes).concat())
        };
        let ends = [0..END_ROWS.min(rows), rows.saturating_sub(END_ROWS)..rows];
        Ok(Matrices { regions, checked: ends.map(with_bytes).into() })
    }
}
