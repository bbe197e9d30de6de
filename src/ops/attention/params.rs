//! The parameters of one attention dispatch.

use super::cuts::{HEADS, Part, Placed, QUERIES, SEQUENCES, SLOTS};
use super::tiling::Tiling;
use crate::gpu::Window;
use crate::shader::wgsl_struct;
use crate::{AttentionDesc, Error, Result, Visibility};

wgsl_struct! {
    /// Where an operand's rows lie.
    pub(super) struct Strided {
        /// Addresses wrap, so this can cancel whatever lies before the binding.
        base: u32,
        /// The strides.
        row: u32,
        head: u32,
        sequence: u32,
    }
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
        let [row, head, sequence] = placed.operand.strides.map(|stride| (stride / unit) as u32);
        Ok(Self { base, row, head, sequence })
    }

    /// The rows of `part` packed together, `unit` apart: heads fastest, then queries, then sequences.
    pub fn packed(part: &Part, unit: u32) -> Self {
        let query = unit * part[HEADS].len() as u32;
        let strides = [query, unit, query * part[QUERIES].len() as u32];
        let base = strides.iter().zip(part).fold(0u32, |base, (stride, range)| {
            base.wrapping_sub(stride.wrapping_mul(range.start))
        });
        let [row, head, sequence] = strides;
        Self { base, row, head, sequence }
    }
}

wgsl_struct! {
    pub(super) struct Params {
        /// The inputs, in bytes.
        pub q: Strided,
        pub k_layout: Strided,
        pub v_layout: Strided,
        pub mask: Strided,
        /// The outputs, in quads and in floats.
        pub out: Strided,
        pub lse: Strided,
        /// The part of the problem that this dispatch covers, each from x up to y.
        pub queries: [u32; 2],
        pub heads: [u32; 2],
        pub sequences: [u32; 2],
        pub slots: [u32; 2],
        pub all_queries: u32,
        /// The query heads of each KV head.
        pub group: u32,
        pub mask_heads: u32,
        pub mask_sequences: u32,
        pub window: u32,
        pub page_len: u32,
        pub pages_per_sequence: u32,
        /// The first word of each table in its binding.
        pub pages_base: u32,
        pub lengths_base: u32,
        pub sinks_base: u32,
        /// The word of a KV cache's [`Gate`](super::Gate) or 0, and the most keys behind one.
        pub gate: u32,
        pub gated_keys: u32,
        /// Partial results lie `partial_rows` apart, those of each piece of the cache after the last's.
        pub piece: u32,
        pub partial_rows: u32,
        pub scale: f32,
        pub softcap: f32,
        pub max_bias: f32,
        pub alibi_heads: u32,
        /// Whether this dispatch gives the final result, sinks included.
        pub finishes: u32,
        pub write_lse: u32,
        /// The workgroups that share out one KV head's query heads.
        pub head_groups: u32,
        pub first_kv_head: u32,
        pub kv_heads: u32,
        /// A zero that the compiler cannot see, so that multiplying by it keeps a NaN.
        pub zero: f32,
    }
}

impl Params {
    /// What follows from the descriptor and the part alone.
    pub fn new(desc: &AttentionDesc, part: &Part) -> Self {
        let mask = desc.mask.unwrap_or_default();
        let kv_heads = kv_heads(desc, part);
        let range = |axis: usize| [part[axis].start, part[axis].end];
        Self {
            queries: range(QUERIES),
            heads: range(HEADS),
            sequences: range(SEQUENCES),
            slots: range(SLOTS),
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
            gated_keys: desc.keys,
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

/// Whether the kernel itself can add sinks. A page table takes their binding, the eighth and last.
pub(super) fn adds_sinks(desc: &AttentionDesc) -> bool {
    desc.sinks && desc.paging.is_none()
}

/// Whether the kernel alone can give the final result, when it sees all the keys.
pub(super) fn may_finish(desc: &AttentionDesc) -> bool {
    desc.sinks == adds_sinks(desc)
}

/// The KV heads that a part's heads read.
fn kv_heads(desc: &AttentionDesc, part: &Part) -> std::ops::Range<u32> {
    part[HEADS].start / desc.group()..part[HEADS].end.div_ceil(desc.group())
}

/// The workgroups that share out one KV head's query heads.
pub(super) fn head_groups(desc: &AttentionDesc, tiling: &Tiling, part: &Part) -> u32 {
    desc.group().min(part[HEADS].len() as u32).div_ceil(tiling.heads)
}

/// The grid's x and z, which cover a part's rows once, as `find_work` numbers them.
pub(super) fn row_groups(desc: &AttentionDesc, tiling: &Tiling, part: &Part) -> [u64; 2] {
    let query_groups = part[QUERIES].len().div_ceil(tiling.q as usize) as u64;
    [
        query_groups * u64::from(head_groups(desc, tiling, part)),
        kv_heads(desc, part).len() as u64 * part[SEQUENCES].len() as u64,
    ]
}
