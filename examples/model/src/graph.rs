//! The forward pass, bound to its buffers once for single tokens and once for prompts.

use std::collections::HashMap;

use anyhow::Result;
use wgquant::{
    Dequantize, DequantizeBuffers, DequantizeDesc, KvCache, KvLayer, LayerBuffers, MatmulBuffers,
    MatmulDesc, Matvec, MatvecBuffers, MatvecDesc, Region, wgpu,
};

use crate::Config;
use crate::kernels::{Kernels, Op, Shader, THREADS, record};
use crate::steps::StepSizes;
use crate::weights::{Layer, Matrix, Weights};

/// The activations that all layers share, with room for the largest step.
pub struct Buffers {
    pub tokens: Region,
    pub positions: Region,
    pub logits: Region,
    pub attention: LayerBuffers,
    rotations: Region,
    /// The residual stream.
    state: Region,
    normed: Region,
    activated: Region,
}

impl Buffers {
    pub fn new(
        kernels: &Kernels<'_>,
        config: &Config,
        cache: &KvCache,
        rotations: Region,
        sizes: StepSizes,
    ) -> Result<Self> {
        let batch = |len| kernels.words(sizes.largest * len);
        let (q, kv) = (config.q_len(), config.kv_len());
        Ok(Self {
            tokens: batch(1)?,
            positions: cache.positions().into(),
            logits: kernels.words(sizes.with_logits().largest * config.vocabulary)?,
            attention: LayerBuffers::new(batch(q)?, batch(kv)?, batch(kv)?, batch(q)?),
            rotations,
            state: batch(config.width)?,
            normed: batch(config.width)?,
            activated: batch(config.feed_forward)?,
        })
    }

    /// Zeroes Q, K and V after the first `tokens` tokens, for a step that is padded.
    ///
    /// No layer writes those rows. Attention gives them no weight, but that would not hide a NaN
    /// left there by an earlier text.
    pub fn clear_padding(&self, encoder: &mut wgpu::CommandEncoder, config: &Config, tokens: u32) {
        let LayerBuffers { q, k, v, .. } = &self.attention;
        for (rows, len) in [(q, config.q_len()), (k, config.kv_len()), (v, config.kv_len())] {
            for padding in rows.slice(4 * u64::from(tokens * len)..rows.len()).slices() {
                encoder.clear_buffer(padding.buffer(), padding.offset(), None);
            }
        }
    }
}

/// A step of any number of tokens, up to the most that it was made for.
pub struct Graph {
    embed: Op,
    /// What each layer does before its attention, and after.
    layers: Vec<[Vec<Op>; 2]>,
    head: [Op; 2],
}

impl Graph {
    pub fn new(
        kernels: &mut Kernels<'_>,
        config: &Config,
        weights: &Weights,
        buffers: &Buffers,
        sizes: StepSizes,
    ) -> Result<Self> {
        let tokens = sizes.largest;
        let mut builder = Builder { kernels, config, buffers, tokens, outputs: HashMap::new() };
        let layer = |layer| Ok([builder.before_attention(layer)?, builder.after_attention(layer)?]);
        let layers = weights.layers.iter().map(layer).collect::<Result<_>>()?;
        let embed = builder.embed(&weights.embedding)?;
        builder.tokens = sizes.with_logits().largest;
        let head = [
            builder.norm(&weights.output_norm)?,
            builder.product(&weights.output, &buffers.normed, &buffers.logits, false)?,
        ];
        Ok(Self { embed, layers, head })
    }

    /// Records running the first `tokens` of [`Buffers::tokens`] through every layer, and into the
    /// cache, which grows by `padded` tokens.
    pub fn record(
        &self,
        pass: &mut wgpu::ComputePass<'_>,
        cache: &mut KvCache,
        stores: &[KvLayer],
        tokens: u32,
        padded: u32,
    ) -> Result<()> {
        let step = cache.step(pass, padded)?;
        record(std::slice::from_ref(&self.embed), pass, tokens)?;
        for ([before, after], store) in self.layers.iter().zip(stores) {
            record(before, pass, tokens)?;
            step.append(pass, store)?;
            step.attend(pass, store)?;
            record(after, pass, tokens)?;
        }
        Ok(())
    }

    /// Records turning the states that [`Graph::record`] leaves into [`Buffers::logits`].
    pub fn record_logits(&self, pass: &mut wgpu::ComputePass<'_>, tokens: u32) -> Result<()> {
        record(&self.head, pass, tokens)
    }
}

/// One tensor's share of a stacked product, counted in vec4s.
struct Part {
    output: Region,
    first: u32,
    stride: u32,
}

struct Builder<'a, 'b> {
    kernels: &'a mut Kernels<'b>,
    config: &'a Config,
    buffers: &'a Buffers,
    /// The most tokens in a step.
    tokens: u32,
    /// The projections' outputs, by their place in a group of matrices and their rows.
    outputs: HashMap<(usize, u32), Region>,
}

impl Builder<'_, '_> {
    fn embed(&self, table: &Matrix) -> Result<Op> {
        let whole = DequantizeDesc::new(table.format, table.rows(), table.columns);
        let desc = DequantizeDesc { gather: Some(self.tokens), ..whole };
        Ok(Op::Gather(Dequantize::plan(self.kernels.context, desc)?.bind(DequantizeBuffers {
            source: table.bytes.clone(),
            output: self.buffers.state.clone(),
            indices: Some(self.buffers.tokens.clone()),
        })?))
    }

    fn before_attention(&mut self, layer: &Layer) -> Result<Vec<Op>> {
        let Buffers { positions, rotations, attention, .. } = self.buffers;
        let mut ops = vec![self.norm(&layer.attention_norm)?];
        let parts = self.project(&layer.qkv, &mut ops)?;
        let (q, k, v) = (&parts[0], &parts[1], &parts[2]);
        let quads = self.config.q_len() / 4;
        let constants = &[
            ("HEAD_QUADS", self.config.head_size / 4),
            ("Q_QUADS", quads),
            ("KV_QUADS", self.config.kv_len() / 4),
            ("Q_FIRST", q.first),
            ("Q_STRIDE", q.stride),
            ("K_FIRST", k.first),
            ("K_STRIDE", k.stride),
            ("V_FIRST", v.first),
            ("V_STRIDE", v.stride),
        ];
        let inputs = [&q.output, &k.output, &v.output, positions, rotations];
        let operands = [&inputs[..], &[&attention.q, &attention.k, &attention.v]].concat();
        let shader = Shader { text: include_str!("../wgsl/rope.wgsl"), constants };
        ops.push(self.kernels.bind(shader, &operands, quads.div_ceil(THREADS))?);
        Ok(ops)
    }

    fn after_attention(&mut self, layer: &Layer) -> Result<Vec<Op>> {
        let Buffers { attention, state, activated, .. } = self.buffers;
        let mut ops = vec![
            self.product(&layer.attention_output, &attention.out, state, true)?,
            self.norm(&layer.feed_forward_norm)?,
        ];
        let parts = self.project(&layer.gate_up, &mut ops)?;
        let (gate, up) = (&parts[0], &parts[1]);
        let quads = self.config.feed_forward / 4;
        let constants = &[
            ("QUADS", quads),
            ("GATE_FIRST", gate.first),
            ("GATE_STRIDE", gate.stride),
            ("UP_FIRST", up.first),
            ("UP_STRIDE", up.stride),
        ];
        let shader = Shader { text: include_str!("../wgsl/swiglu.wgsl"), constants };
        let operands = [&gate.output, &up.output, activated];
        ops.push(self.kernels.bind(shader, &operands, quads.div_ceil(THREADS))?);
        ops.push(self.product(&layer.down, activated, state, true)?);
        Ok(ops)
    }

    fn norm(&mut self, weight: &Region) -> Result<Op> {
        let Config { width, norm_epsilon, .. } = *self.config;
        let constants = &[("QUADS", width / 4), ("EPSILON_BITS", norm_epsilon.to_bits())];
        let shader = Shader { text: include_str!("../wgsl/rms_norm.wgsl"), constants };
        let operands = [&self.buffers.state, weight, &self.buffers.normed];
        self.kernels.bind(shader, &operands, 1)
    }

    /// Multiplies the normed state by each of `matrices`, and says where each tensor's product is.
    ///
    /// For a single token, each writes a buffer that nothing earlier in the step touches, so wgpu
    /// puts no barrier between them and they run side by side. A prompt's are too large for that,
    /// so its layers share them.
    fn project(&mut self, matrices: &[Matrix], ops: &mut Vec<Op>) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for (place, matrix) in matrices.iter().enumerate() {
            let key = (place, matrix.rows());
            let output = match self.outputs.get(&key) {
                Some(shared) if self.tokens > 1 => shared.clone(),
                _ => self.kernels.words(self.tokens * matrix.rows())?,
            };
            self.outputs.insert(key, output.clone());
            ops.push(self.product(matrix, &self.buffers.normed, &output, false)?);
            let mut first = 0;
            for rows in &matrix.parts {
                parts.push(Part { output: output.clone(), first, stride: matrix.rows() / 4 });
                first += rows / 4;
            }
        }
        Ok(parts)
    }

    fn product(
        &mut self,
        matrix: &Matrix,
        x: &Region,
        output: &Region,
        accumulate: bool,
    ) -> Result<Op> {
        let (format, rows, columns) = (matrix.format, matrix.rows(), matrix.columns);
        let (weights, x, output) = (matrix.bytes.clone(), x.clone(), output.clone());
        if self.tokens == 1 {
            let desc = MatvecDesc { accumulate, ..MatvecDesc::new(format, rows, columns) };
            let plan = Matvec::plan(self.kernels.context, desc)?;
            return Ok(Op::Matvec(plan.bind(MatvecBuffers { weights, x, output })?));
        }
        let desc = MatmulDesc { accumulate, ..MatmulDesc::new(format, rows, columns, self.tokens) };
        Ok(Op::Matmul(self.kernels.matmul(desc)?.bind(&MatmulBuffers::new(weights, x, output))?))
    }
}
