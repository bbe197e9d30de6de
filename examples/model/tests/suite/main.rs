//! Tests of the demos' model. `scripts/random-model.py` made `tiny.gguf`, and
//! `scripts/record-llama.py` recorded llama.cpp's results.

mod generation;
mod layout;
mod prompts;
mod reference;
mod refusals;

use std::sync::LazyLock;

use pollster::block_on;
use wgquant::{Context, Format, Options, gguf};
use wgquant_model::{Llama, Settings, Source};

const TINY: &str = "tests/data/tiny.gguf";

fn tiny() -> gguf::Model {
    gguf::Model::open(TINY).unwrap()
}

/// Loads a model with an F16 cache of 128 tokens.
fn load(header: &gguf::Header, source: &impl Source) -> anyhow::Result<Llama> {
    static CONTEXT: LazyLock<Context> =
        LazyLock::new(|| Context::open_blocking(&Options::default()).unwrap());
    let settings = Settings { context: Some(128), cache_k: Format::F16, cache_v: Format::F16 };
    block_on(Llama::load(&CONTEXT, header, source, &settings))
}

/// `file`, with the first floats of one tensor replaced by `value`.
struct Overwritten<'a> {
    file: &'a gguf::Model,
    tensor: &'a str,
    value: f32,
    floats: usize,
}

impl Source for Overwritten<'_> {
    async fn read(
        &self,
        tensor: &gguf::Tensor,
        bytes: std::ops::Range<u64>,
    ) -> anyhow::Result<Vec<u8>> {
        let first = bytes.start as usize / 4;
        let mut bytes = Source::read(self.file, tensor, bytes).await?;
        if tensor.name == self.tensor {
            let floats = bytes.chunks_exact_mut(4).take(self.floats.saturating_sub(first));
            floats.for_each(|float| float.copy_from_slice(&self.value.to_le_bytes()));
        }
        Ok(bytes)
    }
}

/// The log-probabilities that follow each token of `text`, from `first` on.
fn log_probabilities(model: &mut Llama, text: &[u32], first: usize) -> Vec<Vec<f32>> {
    let mut rows = Vec::new();
    let add = |logits: &[f32]| {
        let total = logits.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln() as f32;
        rows.push(logits.iter().map(|logit| logit - total).collect());
    };
    block_on(model.logits(text, first, add)).unwrap();
    rows
}

fn likeliest(row: &[f32]) -> usize {
    (0..row.len()).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap()
}
