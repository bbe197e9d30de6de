//! An attention call's operands and results in host memory.

use half::f16;

use super::{AttentionDesc, Layout};
use crate::Result;
use crate::error::{ensure_bytes, ensure_length};

/// The inputs of one attention call, laid out as its [`AttentionDesc`] says.
/// Those that the descriptor does not call for are empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct AttentionData<'a> {
    /// The queries.
    pub q: &'a [f32],
    /// The keys, in their format.
    pub k: &'a [u8],
    /// The values, in their format, unless they are a view of the keys.
    pub v: &'a [u8],
    /// The mask.
    pub mask: &'a [f16],
    /// A sink for each head.
    pub sinks: &'a [f32],
    /// A key count for each sequence. One above the descriptor's `keys` counts as `keys`.
    pub lengths: &'a [u32],
    /// The page table.
    pub pages: &'a [u32],
}

/// The results of one attention call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AttentionOutput {
    /// `[sequences, queries, heads, dv]`. A row that sees no key is zeros.
    pub values: Vec<f32>,
    /// `[sequences, queries, heads]`, sink included; empty unless the descriptor asks for it.
    pub log_sum_exp: Vec<f32>,
}

impl AttentionData<'_> {
    /// Requires exactly the inputs that `desc` calls for, each long enough.
    pub(crate) fn check(&self, desc: &AttentionDesc, layout: &Layout) -> Result<()> {
        ensure_bytes("Q", size_of_val(self.q) as u64, layout.q.bytes())?;
        ensure_bytes("K", self.k.len() as u64, layout.k.bytes())?;
        match desc.v_format {
            Some(_) => ensure_bytes("V", self.v.len() as u64, layout.v.bytes())?,
            None => ensure_length("V, a view of K,", self.v.len(), 0)?,
        }
        match layout.mask {
            Some(mask) => ensure_bytes("the mask", size_of_val(self.mask) as u64, mask.bytes())?,
            None => ensure_length("the mask", self.mask.len(), 0)?,
        }
        let sequences = u64::from(desc.sequences);
        ensure_length("sinks", self.sinks.len(), u64::from(desc.sinks) * u64::from(desc.heads))?;
        ensure_length("lengths", self.lengths.len(), u64::from(desc.lengths) * sequences)?;
        ensure_length("the page table", self.pages.len(), desc.table_entries())
    }
}

impl AttentionOutput {
    /// Requires two partial results of one shape, with `sinks` for their heads or none.
    /// Returns the length of a row.
    pub(crate) fn check_merge(&self, other: &Self, sinks: &[f32]) -> Result<usize> {
        let rows = self.log_sum_exp.len();
        crate::error::ensure(rows > 0, "log_sum_exp", "empty", "a merge needs it")?;
        crate::error::ensure_multiple(
            "the number of values",
            self.values.len() as u64,
            rows as u64,
        )?;
        crate::error::ensure_multiple(
            "the number of rows",
            rows as u64,
            sinks.len().max(1) as u64,
        )?;
        ensure_length("the second result's values", other.values.len(), self.values.len() as u64)?;
        ensure_length("the second result's log_sum_exp", other.log_sum_exp.len(), rows as u64)?;
        Ok(self.values.len() / rows)
    }
}
