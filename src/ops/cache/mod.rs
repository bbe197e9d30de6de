//! A KV cache that grows on the GPU: lengths, pages and plans, shared by any number of layers.

mod append;
mod copy;
mod desc;
mod fate;
mod history;
mod layer;
mod ledger;
mod pool;
mod step;
mod store;
mod tables;
pub(super) mod variants;

pub use desc::KvCacheDesc;
pub use layer::{KvLayer, LayerBuffers};
pub use step::Step;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use self::copy::Spare;
use self::fate::{Fate, Watch};
use self::ledger::Ledger;
use self::pool::Pool;
use self::store::Store;
use self::tables::Tables;
use crate::error::{ensure, ensure_range};
use crate::ops::choice::Choice;
use crate::{Attention, AttentionDesc, Context, Error, PlanOptions, Result, Visibility};

/// A model's keys and values, quantized and appended on the GPU, and attention over them.
///
/// Everything is compiled and allocated by the time the layers are added. Recording a step creates
/// nothing, writes no buffer from the host, submits nothing and waits for nothing.
///
/// ```no_run
/// use wgquant::{Context, Format, KvCache, KvCacheDesc, LayerBuffers, wgpu};
/// # fn example(context: &Context, pass: &mut wgpu::ComputePass<'_>, [q, k, v, out]: [&wgpu::Buffer; 4])
/// # -> wgquant::Result<()> {
///
/// // Once for each model.
/// let mut cache = KvCache::new(context, &KvCacheDesc::new(32, 8, 128, 8192, Format::Q8_0))?;
/// let buffers = LayerBuffers::new(q, k, v, out);
/// let layers = (0..16).map(|_| cache.add_layer(&buffers)).collect::<Result<Vec<_>, _>>()?;
///
/// // Once for each token.
/// let step = cache.step(pass, 1)?;
/// for layer in &layers {
///     // The model's own shaders write q, k and v here,
///     step.append(pass, layer)?;
///     step.attend(pass, layer)?;
///     // and read out here.
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct KvCache {
    context: Context,
    desc: KvCacheDesc,
    options: PlanOptions,
    /// For each visibility in use, the descriptor's first: a plan for each step size.
    plans: Vec<Vec<Attention>>,
    /// With a spare page, if sequences can share pages.
    stores: Vec<(Store, Option<Spare>)>,
    ledger: Ledger,
    tables: Tables,
    watch: Watch,
    last_step: Arc<Fate>,
    /// By their numbers, the last step that each layer was appended to, while the layer lives.
    layers: Vec<Weak<AtomicU64>>,
}

impl KvCache {
    /// Checks `desc`, and compiles attention for every step size and key count. It has no layer yet.
    pub fn new(context: &Context, desc: &KvCacheDesc) -> Result<Self> {
        Self::with_options(context, desc, &PlanOptions::default())
    }

    /// [`KvCache::new`] with options for its attention plans.
    pub fn with_options(
        context: &Context,
        desc: &KvCacheDesc,
        options: &PlanOptions,
    ) -> Result<Self> {
        desc.validate()?;
        let shared = desc.paging.filter(|_| desc.sequences > 1);
        let with_spare = |store| {
            Ok((store, shared.map(|paging| Spare::new(context, &store, paging)).transpose()?))
        };
        let mut cache = Self {
            context: context.clone(),
            desc: desc.clone(),
            options: *options,
            plans: Vec::new(),
            tables: Tables::new(context, desc)?,
            stores: Store::all(desc).into_iter().map(with_spare).collect::<Result<_>>()?,
            ledger: Ledger::new(desc),
            watch: Watch::new(context)?,
            last_step: Fate::new(0, 0),
            layers: Vec::new(),
        };
        cache.plans(desc.visibility)?;
        Ok(cache)
    }

    /// The descriptor that it was made from.
    pub fn desc(&self) -> &KvCacheDesc {
        &self.desc
    }

    /// The tokens in each sequence, counting every step recorded so far.
    pub fn lengths(&self) -> &[u32] {
        &self.ledger.lengths
    }

    /// A storage buffer with each new token's position in its sequence: `[sequences, tokens]` of `u32`.
    ///
    /// Each step begins by writing it, for shaders such as RoPE to read. A sequence that sits the
    /// step out, or that the GPU refuses, has zeros.
    pub fn positions(&self) -> &wgpu::Buffer {
        &self.tables.positions
    }

    /// The pages that no sequence holds, if the cache is paged.
    pub fn free_pages(&self) -> Option<u32> {
        self.ledger.pool.as_ref().map(Pool::free_pages)
    }

    /// The configuration that a step of `tokens` runs over `keys` keys, and where it came from.
    pub fn choice(&self, tokens: u32, keys: u32) -> Result<Choice> {
        Ok(self.plans[0][self.size(tokens)?].choice(keys))
    }

    /// Shortens `sequence` to at most `len` tokens. Steps recorded before are not affected.
    ///
    /// This is also how to cancel a step: abandon its encoder, and truncate each of its sequences to
    /// the length that it had before.
    pub fn truncate(&mut self, sequence: u32, len: u32) -> Result<()> {
        self.index(sequence)?;
        self.ledger.truncate(sequence, len);
        Ok(())
    }

    /// Replaces the sequence `child` with `parent`'s tokens, in a paged cache.
    ///
    /// The two share those pages. Whichever next appends to a shared page gets a copy of it first.
    pub fn fork(&mut self, parent: u32, child: u32) -> Result<()> {
        self.index(parent)?;
        self.index(child)?;
        ensure(self.desc.paging.is_some(), "paging", "off", "only a paged cache can fork")?;
        self.ledger.fork(parent, child);
        Ok(())
    }

    fn index(&self, sequence: u32) -> Result<usize> {
        ensure_range("the sequence", sequence, 0..=u64::from(self.desc.sequences) - 1)?;
        Ok(sequence as usize)
    }

    /// Where `tokens` is among the step sizes.
    fn size(&self, tokens: u32) -> Result<usize> {
        self.desc.step_sizes.iter().position(|size| *size == tokens).ok_or_else(|| Error::Invalid {
            what: "the step's token count",
            value: tokens.to_string(),
            rule: "must be one of the descriptor's step_sizes",
        })
    }

    /// The plans for `visibility`, which are made on first use.
    fn plans(&mut self, visibility: Visibility) -> Result<Vec<Attention>> {
        if let Some(plans) =
            self.plans.iter().find(|plans| plans[0].desc().visibility == visibility)
        {
            return Ok(plans.clone());
        }
        // The gate lies with the lengths, so a lone sequence has those too.
        let desc = |tokens: &u32| AttentionDesc {
            visibility,
            lengths: true,
            ..self.desc.attention(*tokens)
        };
        let descs: Vec<_> = self.desc.step_sizes.iter().map(desc).collect();
        let plans = Attention::plan_all(&self.context, &descs, &self.options)?;
        self.plans.push(plans.clone());
        Ok(plans)
    }
}
