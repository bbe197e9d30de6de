//! The descriptor of an attention call.

use crate::Format;

/// The log-sum-exp of a row that sees no key and has no sink. Anything lower means the same.
pub const EMPTY_LOG_SUM_EXP: f32 = -1e38;

/// The shape, formats and features of an attention call.
///
/// For each sequence, query and head, over the visible keys `j` of that head's KV head:
///
/// ```text
/// x_j = softcap(scale * dot(Q, K_j)) + slope * mask_j
/// out = sum(exp(x_j) * V_j) / (sum(exp(x_j)) + exp(sink))
/// ```
///
/// With the slowest dimension first, and unless strides say otherwise:
///
/// | Operand | Type | Shape |
/// |---|---|---|
/// | Q | f32 | `[sequences, heads, queries, dk]` |
/// | K | `k_format` | `[sequences, kv_heads, keys, dk]` |
/// | V | `v_format` | `[sequences, kv_heads, keys, dv]` |
/// | mask | f16 | `[mask.sequences, mask.heads, queries, keys]` |
/// | output | f32 | `[sequences, queries, heads, dv]`, always contiguous |
/// | log-sum-exp | f32 | `[sequences, queries, heads]`, always contiguous |
///
/// ```
/// use wgquant::{AttentionDesc, Format, Visibility};
///
/// let desc = AttentionDesc {
///     queries: 4,
///     visibility: Visibility::Causal,
///     ..AttentionDesc::new(32, 8, 128, 32_768, Format::Q8_0)
/// };
/// assert!(desc.validate().is_ok());
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct AttentionDesc {
    /// Query heads.
    pub heads: u32,
    /// KV heads, a divisor of `heads`. Neighbouring query heads share one.
    pub kv_heads: u32,
    /// Queries in each sequence.
    pub queries: u32,
    /// Independent sequences.
    pub sequences: u32,
    /// Keys that each sequence has room for. A recording may use fewer.
    pub keys: u32,
    /// Elements in a row of Q and of K: up to 576, a multiple of 8 and of the format's block.
    pub dk: u32,
    /// Elements in a row of V and of the output, under the same rules.
    pub dv: u32,
    /// K's format, one of [`Format::CACHE`].
    pub k_format: Format,
    /// V's format. `None` makes V the first `dv` elements of each K row, as in MLA.
    pub v_format: Option<Format>,
    /// What dot products are multiplied by. `None` is `1 / sqrt(dk)`.
    pub scale: Option<f32>,
    /// Logits become `softcap * tanh(x / softcap)`. 0 turns that off.
    pub softcap: f32,
    /// ALiBi's maximum bias, which gives each head a slope on the mask. 0 makes every slope 1.
    pub max_bias: f32,
    /// Which keys a query sees by position. This needs no buffer, and combines with `mask`.
    pub visibility: Visibility,
    /// An f16 bias for each query and key, in which minus infinity hides the key.
    pub mask: Option<MaskDesc>,
    /// Whether each head has a sink: one more logit, with a value of zero.
    pub sinks: bool,
    /// Whether each sequence has its own key count, a `u32` in a buffer.
    pub lengths: bool,
    /// Whether K and V are pools of pages, which sequences reach through page tables.
    pub paging: Option<Paging>,
    /// Whether each row's log-sum-exp is written too, so that results can be merged.
    pub log_sum_exp: bool,
    /// Q's strides, which are multiples of 4.
    pub q_strides: Option<Strides>,
    /// K's strides, which are even, and multiples of 4 for F32.
    pub k_strides: Option<Strides>,
    /// V's strides, under the same rule. A view of K has K's.
    pub v_strides: Option<Strides>,
}

/// Which keys a query sees by position. The last query sits on its sequence's last key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    /// Every key.
    #[default]
    All,
    /// Keys up to its own.
    Causal,
    /// This many keys, ending with its own.
    Window(u32),
}

/// The bytes from one row, head or sequence of an operand to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strides {
    /// From one query or key to the next.
    pub row: u64,
    /// From one head to the next.
    pub head: u64,
    /// From one sequence to the next.
    pub sequence: u64,
}

/// How a mask broadcasts. The default is one mask for all heads and sequences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaskDesc {
    /// A divisor of the head count. Head `h` reads mask `h % heads`.
    pub heads: u32,
    /// A divisor of the sequence count. Sequence `s` reads mask `s % sequences`.
    pub sequences: u32,
    /// The mask's strides, which are even.
    pub strides: Option<Strides>,
}

/// A cache in pages. K and V are then `[kv_heads, pages * page_len, d]`, shared by all sequences.
///
/// The page table is `[sequences, keys.div_ceil(page_len)]` of `u32`. An entry of `pages` or more
/// hides its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Paging {
    /// Keys in a page: a multiple of 8.
    pub page_len: u32,
    /// Pages in the pool.
    pub pages: u32,
}

impl AttentionDesc {
    /// One query in one sequence that sees every key, with K and V alike.
    pub fn new(heads: u32, kv_heads: u32, head_size: u32, keys: u32, format: Format) -> Self {
        Self {
            heads,
            kv_heads,
            queries: 1,
            sequences: 1,
            keys,
            dk: head_size,
            dv: head_size,
            k_format: format,
            v_format: Some(format),
            scale: None,
            softcap: 0.0,
            max_bias: 0.0,
            visibility: Visibility::All,
            mask: None,
            sinks: false,
            lengths: false,
            paging: None,
            log_sum_exp: false,
            q_strides: None,
            k_strides: None,
            v_strides: None,
        }
    }

    /// The output's rows, each of `dv` elements.
    pub fn rows(&self) -> u64 {
        (u64::from(self.sequences) * u64::from(self.queries)).saturating_mul(self.heads.into())
    }

    /// The format that V's values are in: its own, or K's.
    pub fn value_format(&self) -> Format {
        self.v_format.unwrap_or(self.k_format)
    }

    /// The most keys that the queries of a sequence can see between them, out of `keys`.
    pub fn visible_keys(&self, keys: u32) -> u32 {
        match self.visibility {
            Visibility::Window(window) => {
                keys.min(window.saturating_add(self.queries.saturating_sub(1)))
            }
            _ => keys,
        }
    }

    pub(crate) fn dot_scale(&self) -> f32 {
        self.scale.unwrap_or(1.0 / (self.dk as f32).sqrt())
    }

    /// Query heads for each KV head.
    pub(crate) fn group(&self) -> u32 {
        self.heads / self.kv_heads
    }

    /// Entries in each sequence's page table.
    pub(crate) fn table_len(&self) -> u32 {
        self.paging.map_or(0, |paging| self.keys.div_ceil(paging.page_len))
    }

    /// Entries in all sequences' page tables.
    pub(crate) fn table_entries(&self) -> u64 {
        u64::from(self.table_len()) * u64::from(self.sequences)
    }
}

impl Strides {
    /// Each head's rows together: `[sequences, heads, rows]`.
    pub fn head_major(row_bytes: u64, rows: u32, heads: u32) -> Self {
        let head = row_bytes.saturating_mul(rows.into());
        Self { row: row_bytes, head, sequence: head.saturating_mul(heads.into()) }
    }

    /// Each token's heads together, as llama.cpp keeps its cache: `[sequences, rows, heads]`.
    pub fn token_major(row_bytes: u64, rows: u32, heads: u32) -> Self {
        let row = row_bytes.saturating_mul(heads.into());
        Self { row, head: row_bytes, sequence: row.saturating_mul(rows.into()) }
    }
}

impl Default for MaskDesc {
    fn default() -> Self {
        Self { heads: 1, sequences: 1, strides: None }
    }
}
