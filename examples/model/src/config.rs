//! A model's sizes, from its metadata.

use anyhow::{Result, bail, ensure};
use wgquant::gguf::{Header, Value};

/// No size of a real model comes near this, and under it no sum of sizes overflows.
const LARGEST: u32 = 1 << 20;

/// The shape of a Llama model.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Transformer blocks.
    pub layers: u32,
    /// Elements in a token's hidden state.
    pub width: u32,
    /// Elements inside the feed-forward network.
    pub feed_forward: u32,
    /// Query heads.
    pub heads: u32,
    /// KV heads.
    pub kv_heads: u32,
    /// Elements in a head.
    pub head_size: u32,
    /// Tokens in the vocabulary.
    pub vocabulary: u32,
    /// The longest text that the model was trained on.
    pub trained_context: u32,
    pub(crate) norm_epsilon: f32,
    /// How many of a head's elements are rotated.
    rope_size: u32,
    rope_base: f64,
    /// What every position is divided by.
    rope_stretch: f64,
}

impl Config {
    /// Reads the shape. What the demo cannot run is refused by name.
    pub fn new(header: &Header) -> Result<Self> {
        let architecture = header.require("general.architecture", Value::as_str)?;
        ensure!(
            architecture == "llama",
            "the architecture {architecture:?} is not supported; only \"llama\" is"
        );
        let experts = header.optional("llama.expert_count", Value::as_int::<u32>)?.unwrap_or(0);
        ensure!(experts == 0, "a mixture of {experts} experts is not supported");

        let as_size = |value: &Value| value.as_int().filter(|size| (1..=LARGEST).contains(size));
        let as_positive = |value: &Value| value.as_f64().filter(|x| x.is_finite() && *x > 0.0);
        let width = header.require("llama.embedding_length", as_size)?;
        let heads = header.require("llama.attention.head_count", as_size)?;
        let head_size =
            header.optional("llama.attention.key_length", as_size)?.unwrap_or(width / heads);
        let rope_stretch = match header.optional("llama.rope.scaling.type", Value::as_str)? {
            Some("none") => None,
            Some("linear") | None => header
                .optional("llama.rope.scaling.factor", as_positive)?
                .or(header.optional("llama.rope.scale_linear", as_positive)?),
            Some(other) => bail!("RoPE scaling of the type {other:?} is not supported"),
        };
        let config = Self {
            layers: header.require("llama.block_count", as_size)?,
            width,
            feed_forward: header.require("llama.feed_forward_length", as_size)?,
            heads,
            kv_heads: header.optional("llama.attention.head_count_kv", as_size)?.unwrap_or(heads),
            head_size,
            vocabulary: header.tensor("token_embd.weight")?.rows().try_into()?,
            trained_context: header.require("llama.context_length", Value::as_int)?,
            norm_epsilon: header.require("llama.attention.layer_norm_rms_epsilon", as_positive)?
                as f32,
            rope_size: header.optional("llama.rope.dimension_count", as_size)?.unwrap_or(head_size),
            rope_base: header.optional("llama.rope.freq_base", as_positive)?.unwrap_or(10_000.0),
            rope_stretch: rope_stretch.unwrap_or(1.0),
        };
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        for (what, size, multiple) in [
            ("embedding length", self.width, 4),
            ("feed-forward length", self.feed_forward, 4),
            ("head size", self.head_size, 4),
            ("RoPE dimension count", self.rope_size, 2),
            ("vocabulary size", self.vocabulary, 1),
            ("size of all the heads", self.heads.saturating_mul(self.head_size), 1),
            ("size of all the KV heads", self.kv_heads.saturating_mul(self.head_size), 1),
        ] {
            ensure!((1..=LARGEST).contains(&size), "the {what} is {size}, not 1 to {LARGEST}");
            ensure!(size % multiple == 0, "the {what} is {size}, not a multiple of {multiple}");
        }
        let Self { rope_size, head_size, .. } = self;
        ensure!(rope_size <= head_size, "RoPE turns {rope_size} elements of a head's {head_size}");
        Ok(())
    }

    /// Elements in a token's queries.
    pub(crate) fn q_len(&self) -> u32 {
        self.heads * self.head_size
    }

    /// Elements in a token's keys, and in its values.
    pub(crate) fn kv_len(&self) -> u32 {
        self.kv_heads * self.head_size
    }

    /// The pairs of elements that RoPE turns in each head.
    pub(crate) fn rope_pairs(&self) -> u32 {
        self.rope_size / 2
    }

    /// The cosine and sine of each pair of a head at each position. Llama 3 has `factors`, which
    /// slow each pair down by its own amount.
    ///
    /// They are a table because WGSL's `sin` and `cos` are accurate only within one turn.
    pub(crate) fn rotations(&self, positions: u32, factors: Option<&[f32]>) -> Vec<[f32; 2]> {
        let speed = |pair: u32| {
            if pair >= self.rope_pairs() {
                return 0.0;
            }
            let factor = factors.map_or(1.0, |factors| factors[pair as usize].into());
            let exponent = -f64::from(pair) / f64::from(self.rope_pairs());
            self.rope_base.powf(exponent) / (factor * self.rope_stretch)
        };
        let speeds: Vec<f64> = (0..self.head_size / 2).map(speed).collect();
        let angles = (0..positions).flat_map(|at| speeds.iter().map(move |s| f64::from(at) * s));
        angles.map(|angle| [angle.cos() as f32, angle.sin() as f32]).collect()
    }
}
