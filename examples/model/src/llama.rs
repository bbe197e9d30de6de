//! A loaded model, and the text that its cache holds.

use std::fmt;

use anyhow::{Context as _, Result, bail, ensure};
use wgquant::gguf::Header;
use wgquant::{Context, Format, KvCache, KvCacheDesc, KvLayer, wgpu};

use crate::graph::{Buffers, Graph};
use crate::kernels::Kernels;
use crate::sampler::Sampler;
use crate::steps::{FEWEST, StepSizes};
use crate::weights::Weights;
use crate::{Config, Source};

/// Steps of a prompt that are submitted before the GPU is waited for.
const STEPS_AHEAD: usize = 4;

/// The choices that loading fixes.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The most tokens in a text. `None` is 4,096, or what the model was trained on if that is less.
    pub context: Option<u32>,
    /// The format that keys are kept in.
    pub cache_k: Format,
    /// The format that values are kept in.
    pub cache_v: Format,
}

impl Default for Settings {
    fn default() -> Self {
        Self { context: None, cache_k: Format::Q8_0, cache_v: Format::Q8_0 }
    }
}

/// What a model holds on the GPU, in bytes. Activations add tens of megabytes.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// The weights.
    pub weights: u64,
    /// The KV cache.
    pub cache: u64,
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [weights, cache] = [self.weights, self.cache].map(|bytes| bytes as f64 / 1e6);
        write!(f, "{weights:.1} MB of weights and {cache:.1} MB of KV cache")
    }
}

/// A Llama model on the GPU, with a KV cache for one text.
pub struct Llama {
    pub(crate) context: Context,
    config: Config,
    memory: Memory,
    pub(crate) buffers: Buffers,
    pub(crate) sampler: Sampler,
    single: Graph,
    prompt: Graph,
    sizes: StepSizes,
    cache: KvCache,
    stores: Vec<KvLayer>,
    /// The text so far. While it is generated, the cache may be a step ahead of it or behind.
    pub(crate) text: Vec<u32>,
}

impl Llama {
    /// Uploads the weights that `header` lists, and compiles every kernel.
    pub async fn load(
        context: &Context,
        header: &Header,
        source: &impl Source,
        settings: &Settings,
    ) -> Result<Self> {
        let config = Config::new(header)?;
        let capacity = settings.context.unwrap_or(config.trained_context.min(4096));
        ensure!(
            capacity >= FEWEST,
            "a context of {capacity} tokens is too short: the least is {FEWEST}"
        );
        let Config { heads, kv_heads, head_size, .. } = config;
        let sizes = StepSizes::new(context.capabilities(), &config, capacity);
        let desc = KvCacheDesc {
            v_format: Some(settings.cache_v),
            step_sizes: sizes.list(),
            ..KvCacheDesc::new(heads, kv_heads, head_size, capacity, settings.cache_k)
        };
        let mut cache = KvCache::new(context, &desc).context("cannot make the KV cache")?;
        let weights = Weights::load(context, header, source, &config).await?;

        let mut kernels = Kernels::new(context);
        let rotations = kernels.words(capacity.saturating_mul(head_size))?;
        rotations
            .binding(context.capabilities())
            .context("the context is too long for this GPU")?;
        context.write(&rotations, &config.rotations(capacity, weights.rope_factors.as_deref()))?;
        let buffers = Buffers::new(&kernels, &config, &cache, rotations, sizes)?;
        let stores = weights.layers.iter().map(|_| cache.add_layer(&buffers.attention));
        let stores = stores.collect::<Result<Vec<_>, _>>().context("cannot make the KV cache")?;
        Ok(Self {
            context: context.clone(),
            memory: Memory {
                weights: header.tensors().iter().map(|tensor| tensor.byte_len()).sum(),
                cache: stores.iter().map(|store| store.keys().len() + store.values().len()).sum(),
            },
            single: Graph::new(
                &mut kernels,
                &config,
                &weights,
                &buffers,
                StepSizes { largest: 1 },
            )?,
            prompt: Graph::new(&mut kernels, &config, &weights, &buffers, sizes)?,
            sampler: Sampler::new(&mut kernels, &buffers, config.vocabulary)?,
            config,
            sizes,
            buffers,
            cache,
            stores,
            text: Vec::new(),
        })
    }

    /// Its shape.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// What it holds on the GPU.
    pub fn memory(&self) -> Memory {
        self.memory
    }

    /// The most tokens in a text.
    pub fn capacity(&self) -> usize {
        self.cache.desc().capacity as usize
    }

    /// Hands `each` the logits that follow each token of `text`, from the index `first` on.
    pub async fn logits(
        &mut self,
        text: &[u32],
        first: usize,
        mut each: impl FnMut(&[f32]),
    ) -> Result<()> {
        self.check(text)?;
        self.fill(&text[..first.min(text.len())]).await?;
        let vocabulary = self.config.vocabulary as usize;
        while self.text.len() < text.len() {
            let taken = self.feed(&text[self.text.len()..], true)?;
            let logits = self.buffers.logits.slice(0..4 * (taken * vocabulary) as u64);
            self.context.download::<f32>(&logits).await?.chunks(vocabulary).for_each(&mut each);
        }
        Ok(())
    }

    pub(crate) fn check(&self, text: &[u32]) -> Result<()> {
        let (len, capacity) = (text.len(), self.capacity());
        ensure!(len <= capacity, "the text has {len} tokens, but the context holds {capacity}");
        if let Some(token) = text.iter().find(|token| **token >= self.config.vocabulary) {
            bail!("the model has no embedding for token {token}");
        }
        Ok(())
    }

    /// Makes the cache hold `text`. Gives the number of tokens that it did not hold already.
    pub(crate) async fn fill(&mut self, text: &[u32]) -> Result<usize> {
        let common = self.text.iter().zip(text).take_while(|(old, new)| old == new).count();
        let kept = common.min(self.cache.lengths()[0] as usize);
        self.cache.truncate(0, kept as u32)?;
        self.text.truncate(kept);
        let mut steps = 0;
        while self.text.len() < text.len() {
            self.feed(&text[self.text.len()..], false)?;
            steps += 1;
            if steps % STEPS_AHEAD == 0 {
                self.context.finish().await?;
            }
        }
        Ok(text.len() - kept)
    }

    /// Submits one step over the start of `rest`, and gives the number of tokens that it took.
    fn feed(&mut self, rest: &[u32], with_logits: bool) -> Result<usize> {
        let sizes = if with_logits { self.sizes.with_logits() } else { self.sizes };
        let padded = sizes.next(rest.len(), self.capacity() - self.text.len());
        let tokens = &rest[..rest.len().min(padded)];
        let (count, padded) = (tokens.len() as u32, padded as u32);
        self.context.write(&self.buffers.tokens, tokens)?;
        let graph = if padded == 1 { &self.single } else { &self.prompt };
        let mut encoder = self.context.device().create_command_encoder(&Default::default());
        if count < padded {
            self.buffers.clear_padding(&mut encoder, &self.config, count);
        }
        let mut pass = encoder.begin_compute_pass(&Default::default());
        graph.record(&mut pass, &mut self.cache, &self.stores, count, padded)?;
        if with_logits {
            graph.record_logits(&mut pass, count)?;
        }
        drop(pass);
        self.context.queue().submit([encoder.finish()]);
        self.text.extend(tokens);
        self.cache.truncate(0, self.text.len() as u32)?;
        Ok(tokens.len())
    }

    /// Records a step over the token on the GPU, which it replaces with the next.
    pub(crate) fn record_next(&mut self, encoder: &mut wgpu::CommandEncoder) -> Result<()> {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        self.single.record(&mut pass, &mut self.cache, &self.stores, 1, 1)?;
        self.single.record_logits(&mut pass, 1)?;
        self.sampler.record(&mut pass)
    }
}
