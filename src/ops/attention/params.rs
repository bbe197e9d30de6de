//! The uniform parameters of one attention dispatch.

use bytemuck::{Pod, Zeroable};

use super::cuts::{HEADS, Part, Placed, QUERIES, SEQUENCES, SLOTS};
use crate::gpu::Window;
use crate::tuning::Config;
use crate::{AttentionDesc, Error, Result, Visibility};

/// Mirrors `Strided` in `wgsl/attention/work.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(super) struct Strided {
    base: u32,
    strides: [u32; 3],
}

impl Strided {
    /// How a shader finds `placed`'s rows through `window`, its window on `part`, in units of `unit` bytes.
    ///
    /// Only the low 32 bits are kept. Within a window the true address is smaller than that.
    pub fn new(placed: &Placed<'_>, part: &Part, window: &Window, unit: u64) -> Result<Self> {
        let start = placed.span(part).start;
        if !window.skip.is_multiple_of(placed.operand.alignment()) {
            return Err(Error::SplitRow { what: placed.operand.name, offset: start });
        }
        let base = (u64::from(window.skip) / unit).wrapping_sub(start / unit) as u32;
        Ok(Self { base, strides: placed.operand.strides.map(|stride| (stride / unit) as u32) })
    }

    /// The rows of `part` packed together, `unit` apart: heads fastest, then queries, then sequences.
    pub fn packed(part: &Part, unit: u32) -> Self {
        let query = unit * part[HEADS].len() as u32;
        let strides = [query, unit, query * part[QUERIES].len() as u32];
        let base = strides.iter().zip(part).fold(0u32, |base, (stride, range)| {
            base.wrapping_sub(stride.wrapping_mul(range.start))
        });
        Self { base, strides }
    }
}

/// Mirrors `Params` in `wgsl/attention/work.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(super) struct Params {
    pub q: Strided,
    pub k: Strided,
    pub v: Strided,
    pub mask: Strided,
    pub out: Strided,
    pub lse: Strided,
    pub ranges: [[u32; 2]; 4],
    pub all_queries: u32,
    pub group: u32,
    pub mask_heads: u32,
    pub mask_sequences: u32,
    pub window: u32,
    pub page_len: u32,
    pub pages_per_sequence: u32,
    pub pages_base: u32,
    pub lengths_base: u32,
    pub sinks_base: u32,
    pub piece: u32,
    pub partial_rows: u32,
    pub scale: f32,
    pub softcap: f32,
    pub max_bias: f32,
    pub alibi_heads: u32,
    pub finishes: u32,
    pub write_lse: u32,
    pub head_groups: u32,
    pub first_kv_head: u32,
    pub kv_heads: u32,
    pub zero: f32,
}

impl Params {
    /// What follows from the descriptor and the part alone.
    pub fn new(desc: &AttentionDesc, part: &Part) -> Self {
        let mask = desc.mask.unwrap_or_default();
        let kv_heads = kv_heads(desc, part);
        Self {
            ranges: [QUERIES, HEADS, SEQUENCES, SLOTS]
                .map(|axis| [part[axis].start, part[axis].end]),
            all_queries: desc.queries,
            group: desc.group(),
            mask_heads: mask.heads,
            mask_sequences: mask.sequences,
            window: match desc.visibility {
                Visibility::Window(window) => window,
                _ => u32::MAX,
            },
            page_len: desc.paging.map_or(1, |paging| paging.page_len),
            pages_per_sequence: desc.table_len(),
            scale: desc.dot_scale(),
            softcap: desc.softcap,
            max_bias: desc.max_bias,
            alibi_heads: 1 << desc.heads.ilog2(),
            first_kv_head: kv_heads.start,
            kv_heads: kv_heads.len() as u32,
            ..Self::default()
        }
    }
}

/// The KV heads that a part's heads read.
fn kv_heads(desc: &AttentionDesc, part: &Part) -> std::ops::Range<u32> {
    part[HEADS].start / desc.group()..part[HEADS].end.div_ceil(desc.group())
}

/// The workgroups that share out one KV head's query heads.
pub(super) fn head_groups(desc: &AttentionDesc, config: &Config, part: &Part) -> u32 {
    desc.group().min(part[HEADS].len() as u32).div_ceil(config.heads)
}

/// The grid's x and z, which cover a part's rows once, as `find_work` numbers them.
pub(super) fn row_groups(desc: &AttentionDesc, config: &Config, part: &Part) -> [u64; 2] {
    let query_groups = part[QUERIES].len().div_ceil(config.q as usize) as u64;
    [
        query_groups * u64::from(head_groups(desc, config, part)),
        kv_heads(desc, part).len() as u64 * part[SEQUENCES].len() as u64,
    ]
}
