//! What a cache holds, and the attention calls that follow from it.

use crate::error::{ensure, ensure_range};
use crate::{AttentionDesc, Format, Paging, Result, Strides, Visibility};

/// Rows in an octet: the fewest that are a multiple of 16 bytes in every format.
pub(super) const OCTET: u32 = 8;

/// The shape of a [`KvCache`](crate::KvCache), which all its layers share.
///
/// Fields with a namesake in [`AttentionDesc`] have its meaning and its rules.
#[derive(Clone, Debug, PartialEq)]
pub struct KvCacheDesc {
    /// Query heads.
    pub heads: u32,
    /// KV heads.
    pub kv_heads: u32,
    /// Elements in a row of Q and of K.
    pub dk: u32,
    /// Elements in a row of V and of the output.
    pub dv: u32,
    /// The format that K is kept in.
    pub k_format: Format,
    /// The format that V is kept in. With `None` only K is kept, and V is its first `dv` elements.
    pub v_format: Option<Format>,
    /// The most tokens in one sequence.
    pub capacity: u32,
    /// Sequences, each with a length of its own.
    pub sequences: u32,
    /// The token counts that a step may have. Attention is planned for each.
    pub step_sizes: Vec<u32>,
    /// A pool of pages that sequences draw on and can share. Without it each has `capacity` slots.
    pub paging: Option<Paging>,
    /// Which keys a query sees by position.
    pub visibility: Visibility,
    /// What dot products are multiplied by. `None` is `1 / sqrt(dk)`.
    pub scale: Option<f32>,
    /// The cap on logits, or 0.
    pub softcap: f32,
    /// Whether each head of each layer has a sink.
    pub sinks: bool,
    /// Whether each row's log-sum-exp is written too.
    pub log_sum_exp: bool,
}

impl KvCacheDesc {
    /// One causal sequence that grows a token at a time, with K and V alike.
    pub fn new(heads: u32, kv_heads: u32, head_size: u32, capacity: u32, format: Format) -> Self {
        Self {
            heads,
            kv_heads,
            dk: head_size,
            dv: head_size,
            k_format: format,
            v_format: Some(format),
            capacity,
            sequences: 1,
            step_sizes: vec![1],
            paging: None,
            visibility: Visibility::Causal,
            scale: None,
            softcap: 0.0,
            sinks: false,
            log_sum_exp: false,
        }
    }

    /// The attention call that a step of `tokens` makes in each layer, with the cache's strides.
    pub fn attention(&self, tokens: u32) -> AttentionDesc {
        let strides = |format: Format, len: u32| {
            let row_bytes = format.bytes_for(len.into()).ok()?;
            Some(Strides::head_major(row_bytes, self.slots(), self.kv_heads))
        };
        AttentionDesc {
            queries: tokens,
            sequences: self.sequences,
            dv: self.dv,
            v_format: self.v_format,
            scale: self.scale,
            softcap: self.softcap,
            visibility: self.visibility,
            sinks: self.sinks,
            // A lone sequence's length is the key count that is recorded.
            lengths: self.sequences > 1,
            paging: self.paging,
            log_sum_exp: self.log_sum_exp,
            q_strides: Some(Strides::token_major(4 * u64::from(self.dk), tokens, self.heads)),
            k_strides: strides(self.k_format, self.dk),
            v_strides: self.v_format.and_then(|format| strides(format, self.dv)),
            ..AttentionDesc::new(self.heads, self.kv_heads, self.dk, self.capacity, self.k_format)
        }
    }

    pub(super) fn validate(&self) -> Result<()> {
        ensure(!self.step_sizes.is_empty(), "step_sizes", "empty", "a step needs a size")?;
        ensure_range("capacity", self.capacity, 1..=crate::shader::MAX_RECORDED.into())?;
        for &tokens in &self.step_sizes {
            ensure_range("a step's size", tokens, 1..=self.capacity.into())?;
            self.attention(tokens).validate()?;
        }
        let product =
            |factors: [u32; 3]| factors.map(u64::from).into_iter().fold(1, u64::saturating_mul);
        let rows = product([self.pools(), self.kv_heads, self.slots()]);
        ensure_range("the number of rows in a layer's K", rows, 1..=(u32::MAX / 2).into())?;
        let new_rows = product([self.sequences, self.most_tokens(), self.kv_heads]);
        ensure_range(
            "the number of rows in a step's K",
            new_rows,
            1..=crate::shader::MAX_RECORDED.into(),
        )
    }

    /// The tokens in the largest step.
    pub(super) fn most_tokens(&self) -> u32 {
        self.step_sizes.iter().copied().max().unwrap_or(1)
    }

    /// The rows of one KV head: whole octets.
    pub(super) fn slots(&self) -> u32 {
        match self.paging {
            Some(paging) => paging.pages.saturating_mul(paging.page_len),
            None => self.capacity.div_ceil(OCTET).saturating_mul(OCTET),
        }
    }

    /// How many times K holds each KV head.
    pub(super) fn pools(&self) -> u32 {
        if self.paging.is_some() { 1 } else { self.sequences }
    }
}
