//! How a layer keeps K and V: `[K, V][sequences][kv_heads][slots]` rows, in one store or two.

use std::ops::Range;

use super::KvCacheDesc;
use super::desc::OCTET;
use crate::gpu::Window;
use crate::ops::rows::{Rows, cut};
use crate::{Context, Format, Region, Result};

/// Rows of one format and length, which one dispatch can append to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Store {
    pub format: Format,
    /// Elements in a row.
    pub len: u32,
    /// 2 where K and V are alike and share the store, or else 1.
    pub operands: u32,
    /// The rows of K, or of V.
    pub operand_rows: u32,
    /// The rows of one head.
    pub slots: u32,
}

/// As much of a store as one binding holds.
pub(super) struct Piece {
    pub octets: Range<u32>,
    pub window: Window,
}

impl Store {
    /// The stores of each layer. Their operands, in order, are K and then V if it is kept.
    pub fn all(desc: &KvCacheDesc) -> Vec<Self> {
        let slots = desc.slots();
        let operand_rows = desc.pools() * desc.kv_heads * slots;
        let k = Self { format: desc.k_format, len: desc.dk, operands: 1, operand_rows, slots };
        match desc.v_format {
            None => vec![k],
            Some(format) if (format, desc.dv) == (k.format, k.len) => {
                vec![Self { operands: 2, ..k }]
            }
            Some(format) => vec![k, Self { format, len: desc.dv, ..k }],
        }
    }

    pub fn row_bytes(&self) -> u64 {
        (self.len / self.format.block_len() * self.format.block_bytes()).into()
    }

    pub fn rows(&self) -> u32 {
        self.operands * self.operand_rows
    }

    /// A zeroed store. Where it takes several buffers, they are cut between heads if those are small.
    pub fn allocate(&self, context: &Context) -> Result<Region> {
        let head_bytes = self.row_bytes() * u64::from(self.slots);
        let small = head_bytes <= context.capabilities().limits.max_buffer_size / 2;
        let unit = if small { head_bytes } else { self.row_bytes() * u64::from(OCTET) };
        context.allocate(self.row_bytes() * u64::from(self.rows()), unit)
    }

    /// Each operand's part of `region`.
    pub fn split(&self, region: &Region) -> Vec<Region> {
        let bytes = self.row_bytes() * u64::from(self.operand_rows);
        (0..self.operands.into()).map(|i: u64| region.slice(i * bytes..(i + 1) * bytes)).collect()
    }

    pub fn pieces(&self, context: &Context, region: &Region) -> Result<Vec<Piece>> {
        let octet_bytes = self.row_bytes() * u64::from(OCTET);
        let rows = Rows::packed(context.capabilities(), "the cache", region, octet_bytes, 16);
        let piece = |octets| Ok(Piece { window: rows.window(&octets)?, octets });
        cut([rows], self.rows() / OCTET, u64::MAX)?.into_iter().map(piece).collect()
    }
}
