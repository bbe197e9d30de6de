//! One layer's keys and values, bound to the caller's buffers.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::KvCache;
use super::append::Append;
use super::copy::PageCopy;
use super::tables::MAX_LAYERS;
use crate::error::{ensure, ensure_range};
use crate::{Attention, AttentionBuffers, BoundAttention, Region, Result, Visibility};

/// The caller's side of a layer: f32, with room for the largest step. Layers may share buffers.
///
/// A step of `tokens` packs them as `[sequences, tokens, heads, d]`, as a model's projections do.
/// Those that the descriptor does not call for are empty.
#[derive(Clone, Debug, Default)]
pub struct LayerBuffers {
    /// The new tokens' queries: `[sequences, tokens, heads, dk]`.
    pub q: Region,
    /// Their keys: `[sequences, tokens, kv_heads, dk]`.
    pub k: Region,
    /// Their values, if the cache keeps V: `[sequences, tokens, kv_heads, dv]`.
    pub v: Region,
    /// A sink for each head.
    pub sinks: Region,
    /// Receives the output: `[sequences, tokens, heads, dv]`. It shares no buffer with Q or the sinks.
    pub out: Region,
    /// Receives each row's log-sum-exp: `[sequences, tokens, heads]`.
    pub log_sum_exp: Region,
}

impl LayerBuffers {
    /// The operands of a layer without sinks or log-sum-exp.
    pub fn new(
        q: impl Into<Region>,
        k: impl Into<Region>,
        v: impl Into<Region>,
        out: impl Into<Region>,
    ) -> Self {
        Self { q: q.into(), k: k.into(), v: v.into(), out: out.into(), ..Self::default() }
    }
}

/// One layer of a [`KvCache`]. It owns that layer's K and V.
#[derive(Debug)]
pub struct KvLayer {
    /// The positions of its cache, which tell that cache from others.
    pub(super) positions: wgpu::Buffer,
    /// No other layer of its cache has this number.
    pub(super) number: u32,
    /// The last step that it was appended to.
    pub(super) appended: Arc<AtomicU64>,
    keys: Region,
    values: Region,
    pub(super) copies: Vec<PageCopy>,
    pub(super) appends: Vec<Append>,
    /// One for each step size.
    pub(super) attention: Vec<BoundAttention>,
}

impl KvLayer {
    /// The stored K, laid out as [`KvCacheDesc::attention`](crate::KvCacheDesc::attention) says.
    pub fn keys(&self) -> &Region {
        &self.keys
    }

    /// The stored V, likewise. It is empty if V is a view of K.
    pub fn values(&self) -> &Region {
        &self.values
    }
}

impl KvCache {
    /// Allocates K and V for one more layer, and binds them to `buffers`. The cache must be empty.
    pub fn add_layer(&mut self, buffers: &LayerBuffers) -> Result<KvLayer> {
        self.add_layer_with(buffers, self.desc.visibility)
    }

    /// [`KvCache::add_layer`] with a visibility of its own, for models that give only some layers a window.
    pub fn add_layer_with(
        &mut self,
        buffers: &LayerBuffers,
        visibility: Visibility,
    ) -> Result<KvLayer> {
        let longest = self.lengths().iter().max().unwrap_or(&0);
        ensure(
            *longest == 0,
            "a sequence's length",
            longest,
            "layers are added to an empty cache",
        )?;
        let keeps_v = self.desc.v_format.is_some();
        ensure(keeps_v || buffers.v.is_empty(), "V", "given", "the cache keeps only K")?;
        let dropped = self.layers.iter().position(|layer| layer.strong_count() == 0);
        let number = dropped.unwrap_or(self.layers.len()) as u32;
        ensure_range("the number of layers", number + 1, 1..=MAX_LAYERS.into())?;
        let plans = self.plans(visibility)?;
        let Self { context, desc, tables, .. } = &*self;

        let sources = [("the new K", &buffers.k), ("the new V", &buffers.v)];
        let (mut operands, mut appends, mut copies) = (Vec::new(), Vec::new(), Vec::new());
        for (store, spare) in &self.stores {
            let region = store.allocate(context)?;
            let pieces = store.pieces(context, &region)?;
            let sources = &sources[operands.len()..][..store.operands as usize];
            appends.push(Append::bind(
                context,
                desc,
                *store,
                &pieces,
                sources,
                &tables.places(),
                number,
            )?);
            copies.extend(
                spare
                    .as_ref()
                    .map(|spare| spare.bind(context, store, &pieces, &tables.places()))
                    .transpose()?,
            );
            operands.extend(store.split(&region));
        }

        let operands = AttentionBuffers {
            q: buffers.q.clone(),
            k: operands[0].clone(),
            v: operands.get(1).cloned().unwrap_or_default(),
            sinks: buffers.sinks.clone(),
            lengths: tables.lengths(),
            pages: tables.pages(),
            out: buffers.out.clone(),
            log_sum_exp: buffers.log_sum_exp.clone(),
            ..AttentionBuffers::default()
        };
        let bind = |plan: &Attention| plan.bind_gated(&operands, &tables.gate(number));
        let layer = KvLayer {
            positions: tables.positions.clone(),
            number,
            appended: Arc::new(self.last_step.serial.into()),
            attention: plans.iter().map(bind).collect::<Result<_>>()?,
            keys: operands.k,
            values: operands.v,
            copies,
            appends,
        };
        match self.layers.get_mut(number as usize) {
            Some(dropped) => *dropped = Arc::downgrade(&layer.appended),
            None => self.layers.push(Arc::downgrade(&layer.appended)),
        }
        Ok(layer)
    }
}
