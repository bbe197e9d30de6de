//! Copying a file's tensors to the GPU, a slice at a time, in the formats that they have.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use wgquant::gguf::{self, Header, Tensor};
use wgquant::{Context, Format, Region, cpu};

use crate::Config;

/// The most bytes read from the file at once.
const SLICE: u64 = 16 << 20;

/// Where a model's bytes come from: a file on disk, or one that a browser hands out in slices.
#[allow(async_fn_in_trait, reason = "a browser's futures cannot be `Send`")]
pub trait Source {
    /// The `bytes` of `tensor`, counted from its own start.
    async fn read(&self, tensor: &Tensor, bytes: Range<u64>) -> Result<Vec<u8>>;
}

impl Source for gguf::Model {
    async fn read(&self, tensor: &Tensor, bytes: Range<u64>) -> Result<Vec<u8>> {
        let mut slice = vec![0; (bytes.end - bytes.start) as usize];
        self.read_into(tensor, bytes.start, &mut slice)?;
        Ok(slice)
    }
}

/// One or more tensors of one format, stacked so that one dispatch multiplies them all.
#[derive(Clone)]
pub struct Matrix {
    pub format: Format,
    /// The rows of each tensor.
    pub parts: Vec<u32>,
    pub columns: u32,
    pub bytes: Region,
}

impl Matrix {
    pub fn rows(&self) -> u32 {
        self.parts.iter().sum()
    }
}

pub struct Layer {
    pub attention_norm: Region,
    /// Q, K and V, in as few matrices as their formats allow.
    pub qkv: Vec<Matrix>,
    pub attention_output: Matrix,
    pub feed_forward_norm: Region,
    /// The gate and the up projection, likewise.
    pub gate_up: Vec<Matrix>,
    pub down: Matrix,
}

pub struct Weights {
    pub embedding: Matrix,
    pub layers: Vec<Layer>,
    pub output_norm: Region,
    /// The embedding again, unless the file has output weights of their own.
    pub output: Matrix,
    pub rope_factors: Option<Vec<f32>>,
}

impl Weights {
    pub async fn load(
        context: &Context,
        header: &Header,
        source: &impl Source,
        config: &Config,
    ) -> Result<Self> {
        let mut loader = Loader { context, header, source, used: HashSet::new() };
        let has = |name| header.tensor(&format!("{name}.weight")).is_ok();
        let Config { width, vocabulary, .. } = *config;
        let embedding = loader.matrix("token_embd", vocabulary, width).await?;
        let mut layers = Vec::new();
        for index in 0..config.layers {
            layers.push(loader.layer(index, config).await?);
        }
        let weights = Self {
            layers,
            output_norm: loader.norm("output_norm", width).await?,
            output: match has("output") {
                true => loader.matrix("output", vocabulary, width).await?,
                false => embedding.clone(),
            },
            embedding,
            rope_factors: match has("rope_freqs") {
                true => Some(loader.floats("rope_freqs", config.rope_pairs()).await?),
                false => None,
            },
        };
        // Leaving out a bias, say, would give plausible but wrong text.
        if let Some(extra) = header.tensors().iter().find(|t| !loader.used.contains(&*t.name)) {
            bail!("the tensor {:?} is not supported: a plain Llama model has none", extra.name);
        }
        Ok(weights)
    }
}

struct Loader<'a, S> {
    context: &'a Context,
    header: &'a Header,
    source: &'a S,
    used: HashSet<&'a str>,
}

impl<'a, S: Source> Loader<'a, S> {
    async fn layer(&mut self, index: u32, config: &Config) -> Result<Layer> {
        let name = |part| format!("blk.{index}.{part}");
        let Config { width, feed_forward, .. } = *config;
        let (q_len, kv_len) = (config.q_len(), config.kv_len());
        let qkv = [(name("attn_q"), q_len), (name("attn_k"), kv_len), (name("attn_v"), kv_len)];
        let gate_up = [(name("ffn_gate"), feed_forward), (name("ffn_up"), feed_forward)];
        Ok(Layer {
            attention_norm: self.norm(&name("attn_norm"), width).await?,
            qkv: self.matrices(&qkv, width).await?,
            attention_output: self.matrix(&name("attn_output"), width, q_len).await?,
            feed_forward_norm: self.norm(&name("ffn_norm"), width).await?,
            gate_up: self.matrices(&gate_up, width).await?,
            down: self.matrix(&name("ffn_down"), width, feed_forward).await?,
        })
    }

    fn tensor(&mut self, name: &str, rows: u32, columns: u32) -> Result<&'a Tensor> {
        let tensor = self.header.tensor(&format!("{name}.weight"))?;
        ensure!(
            (tensor.rows(), tensor.row_len()) == (rows.into(), columns.into()),
            "the tensor {:?} has the sizes {:?}, but the metadata calls for [{columns}, {rows}]",
            tensor.name,
            tensor.dims
        );
        self.used.insert(&tensor.name);
        Ok(tensor)
    }

    async fn floats(&mut self, name: &str, len: u32) -> Result<Vec<f32>> {
        let tensor = self.tensor(name, 1, len)?;
        let bytes = self.source.read(tensor, 0..tensor.byte_len()).await?;
        let floats = cpu::dequantize(tensor.format()?, &bytes)?;
        ensure!(floats.iter().all(|x| x.is_finite()), "the tensor {:?} is not finite", tensor.name);
        Ok(floats)
    }

    async fn norm(&mut self, name: &str, len: u32) -> Result<Region> {
        Ok(self.context.upload(&self.floats(name, len).await?, 4)?)
    }

    async fn matrix(&mut self, name: &str, rows: u32, columns: u32) -> Result<Matrix> {
        let tensor = self.tensor(name, rows, columns)?;
        self.stack(&[tensor]).await
    }

    /// Tensors with the given names and rows, with neighbours of one format stacked.
    async fn matrices(&mut self, parts: &[(String, u32)], columns: u32) -> Result<Vec<Matrix>> {
        let tensors = parts.iter().map(|(name, rows)| self.tensor(name, *rows, columns));
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        let mut matrices = Vec::new();
        for alike in tensors.chunk_by(|a, b| a.ty == b.ty) {
            matrices.push(self.stack(alike).await?);
        }
        Ok(matrices)
    }

    async fn stack(&self, tensors: &[&Tensor]) -> Result<Matrix> {
        let (format, columns) = (tensors[0].format()?, tensors[0].row_len());
        let total = tensors.iter().map(|tensor| tensor.byte_len()).sum();
        let bytes = self.context.allocate(total, format.bytes_for(columns)?)?;
        let mut written = 0;
        for tensor in tensors {
            for start in (0..tensor.byte_len()).step_by(SLICE as usize) {
                let end = tensor.byte_len().min(start + SLICE);
                let slice = self.source.read(tensor, start..end).await?;
                self.context.write(&bytes.slice(written..total), &slice)?;
                self.context.finish().await?;
                written += end - start;
            }
        }
        let parts = tensors.iter().map(|tensor| tensor.rows() as u32).collect();
        Ok(Matrix { format, parts, columns: columns as u32, bytes })
    }
}
