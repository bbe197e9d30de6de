//! The shapes that attention's entries are kept under.

use std::fmt;

use crate::{AttentionDesc, Format, MaskDesc};

/// The part of an attention call that a profile tells apart. The fields are those of
/// [`AttentionDesc`], from which it converts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "they are fields of `AttentionDesc`")]
pub struct Shape {
    pub k_format: Format,
    pub v_format: Option<Format>,
    pub dk: u32,
    pub dv: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub queries: u32,
    pub sequences: u32,
}

impl Shape {
    /// What the tuner times: a contiguous cache under a mask, as in `wgquant bench` and in ggml's sweep.
    pub(crate) fn desc(&self, keys: u32) -> AttentionDesc {
        let &Self { k_format, v_format, dk, dv, heads, kv_heads, queries, sequences } = self;
        AttentionDesc {
            queries,
            sequences,
            dv,
            v_format,
            mask: Some(MaskDesc::default()),
            // Every length then has the same alignment, and so the same kernel.
            ..AttentionDesc::new(heads, kv_heads, dk, keys.max(1).next_multiple_of(16), k_format)
        }
    }
}

impl From<&AttentionDesc> for Shape {
    fn from(desc: &AttentionDesc) -> Self {
        let &AttentionDesc {
            k_format, v_format, dk, dv, heads, kv_heads, queries, sequences, ..
        } = desc;
        Self { k_format, v_format, dk, dv, heads, kv_heads, queries, sequences }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dk, dv, heads, kv_heads, queries, sequences, .. } = self;
        let [k, v] = [self.k_format.name(), self.v_format.map_or("k", Format::name)]
            .map(str::to_ascii_lowercase);
        write!(f, "k={k} v={v} dk={dk} dv={dv} heads={heads} kv_heads={kv_heads} ")?;
        write!(f, "queries={queries} sequences={sequences}")
    }
}
