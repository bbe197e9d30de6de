//! A cache beside a CPU model of it, compared at every step.

use wgquant::{
    AttentionData, AttentionDesc, Context, Format, KvCache, KvCacheDesc, KvLayer, LayerBuffers,
    Region, Result, Strides, Visibility, compare, cpu, sample, wgpu,
};

use crate::support::fenced::Fenced;

pub struct Rig<'a> {
    context: &'a Context,
    pub cache: KvCache,
    layers: Vec<Layer<'a>>,
    seed: u64,
}

struct Layer<'a> {
    gpu: KvLayer,
    visibility: Visibility,
    buffers: LayerBuffers,
    out: Fenced<'a>,
    sinks: Vec<f32>,
    /// Each sequence's K and V, token by token.
    stored: Vec<[Vec<u8>; 2]>,
}

impl<'a> Rig<'a> {
    /// A cache with a layer for each of `visibilities`.
    pub fn new(context: &'a Context, desc: &KvCacheDesc, visibilities: &[Visibility]) -> Self {
        let mut cache = KvCache::new(context, desc).unwrap();
        let tokens = desc.sequences * desc.step_sizes.iter().max().unwrap();
        let blank = |heads: u32, len: u32| {
            Fenced::blank(context, (4 * tokens * heads * len) as usize, 4 * len.max(1) as usize)
        };
        let layer = |(seed, &visibility)| {
            let sinks = sample::normal(seed, usize::from(desc.sinks) * desc.heads as usize, 2.0);
            let out = blank(desc.heads, desc.dv);
            let buffers = LayerBuffers {
                q: blank(desc.heads, desc.dk).region,
                k: blank(desc.kv_heads, desc.dk).region,
                v: blank(desc.kv_heads, desc.v_format.map_or(0, |_| desc.dv)).region,
                sinks: context.upload(&sinks, 4).unwrap(),
                out: out.region.clone(),
                log_sum_exp: blank(desc.heads, desc.log_sum_exp.into()).region,
            };
            let gpu = cache.add_layer_with(&buffers, visibility).unwrap();
            let stored = vec![Default::default(); desc.sequences as usize];
            Layer { gpu, visibility, buffers, out, sinks, stored }
        };
        let layers = (0..).zip(visibilities).map(layer).collect();
        Self { context, cache, layers, seed: 100 }
    }

    pub fn truncate(&mut self, sequence: u32, len: u32) {
        let before = self.cache.lengths()[sequence as usize] as usize;
        self.cache.truncate(sequence, len).unwrap();
        for bytes in self.layers.iter_mut().flat_map(|layer| &mut layer.stored[sequence as usize]) {
            bytes.truncate(bytes.len() / before.max(1) * len as usize);
        }
    }

    pub fn fork(&mut self, parent: u32, child: u32) {
        self.cache.fork(parent, child).unwrap();
        for layer in &mut self.layers {
            layer.stored[child as usize] = layer.stored[parent as usize].clone();
        }
    }

    /// Records a step that the model does not take, and gives it only the first `layers` layers.
    pub fn stray(&mut self, sequences: &[u32], tokens: u32, layers: usize) -> wgpu::CommandBuffer {
        let mut encoder = self.context.device().create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        let step = self.cache.step_some(&mut pass, sequences, tokens).unwrap();
        for (index, layer) in self.layers.iter().enumerate() {
            step.attend(&mut pass, &layer.gpu).expect_err("nothing has been appended");
            if index < layers {
                step.append(&mut pass, &layer.gpu).unwrap();
                step.attend(&mut pass, &layer.gpu).unwrap();
            }
        }
        drop(pass);
        encoder.finish()
    }

    /// Runs a step on fresh random tokens, and checks its positions and every layer's output.
    pub fn step(&mut self, sequences: &[u32], tokens: u32) -> Result<()> {
        self.steps(sequences, tokens, 1)
    }

    /// Runs `count` steps on the same tokens in one submit, and checks the last.
    pub fn steps(&mut self, sequences: &[u32], tokens: u32, count: u32) -> Result<()> {
        let desc = self.cache.desc().clone();
        let inputs: Vec<_> = (0..self.layers.len()).map(|layer| self.feed(layer, tokens)).collect();
        let before = self.cache.lengths().to_vec();
        self.context.run_blocking(|pass| {
            for _ in 0..count {
                let step = self.cache.step_some(pass, sequences, tokens)?;
                for layer in &self.layers {
                    step.append(pass, &layer.gpu)?;
                    step.attend(pass, &layer.gpu)?;
                }
            }
            Ok(())
        })?;

        let positions: Vec<u32> = self.context.download_blocking(&self.cache.positions().into())?;
        for (sequence, (before, found)) in
            (0..).zip(before.iter().zip(positions.chunks(tokens as usize)))
        {
            let takes_part = u32::from(sequences.contains(&sequence));
            let len = before + takes_part * count * tokens;
            assert_eq!(self.cache.lengths()[sequence as usize], len);
            assert_eq!(
                found,
                Vec::from_iter((0..tokens).map(|t| takes_part * (len + t).saturating_sub(tokens)))
            );
        }
        for (layer, [q, k, v]) in self.layers.iter_mut().zip(inputs) {
            let share = |all: &[f32], sequence: u32| {
                let len = all.len() / desc.sequences as usize;
                all[sequence as usize * len..][..len].to_vec()
            };
            for &sequence in sequences {
                let new = [(desc.k_format, &k), (desc.v_format.unwrap_or(desc.k_format), &v)];
                for (stored, (format, new)) in layer.stored[sequence as usize].iter_mut().zip(new) {
                    stored.extend(
                        cpu::quantize(format, &share(new, sequence))?.repeat(count as usize),
                    );
                }
            }
            let rows = (desc.sequences * tokens * desc.heads) as usize;
            let out =
                cpu::dequantize(Format::F32, &layer.out.read()[..4 * rows * desc.dv as usize])?;
            let lse = layer.buffers.log_sum_exp.slice(0..4 * rows as u64);
            let lse =
                if desc.log_sum_exp { self.context.download_blocking(&lse)? } else { Vec::new() };
            for (sequence, &len) in (0..).zip(self.cache.lengths()) {
                let found = share(&out, sequence);
                if sequences.contains(&sequence) {
                    let call = reference_desc(&desc, layer.visibility, tokens, len);
                    layer.check(
                        &call,
                        sequence,
                        &share(&q, sequence),
                        &found,
                        &share(&lse, sequence),
                    );
                } else {
                    assert!(found.iter().all(|value| *value == 0.0), "sequence {sequence} sat out");
                }
            }
        }
        Ok(())
    }

    /// Writes a layer's Q, K and V.
    fn feed(&mut self, layer: usize, tokens: u32) -> [Vec<f32>; 3] {
        let (desc, buffers) = (self.cache.desc(), &self.layers[layer].buffers);
        let mut fill = |region: &Region, format: Option<Format>, len: u32| {
            let Some(format) = format else { return Vec::new() };
            self.seed += 1;
            let values = sample::normal(self.seed, (desc.sequences * tokens * len) as usize, 1.4);
            // Values that the format holds exactly lie far from the ties that a GPU may round otherwise.
            let values = cpu::dequantize(format, &cpu::quantize(format, &values).unwrap()).unwrap();
            self.context.write(region, &values).unwrap();
            values
        };
        [
            fill(&buffers.q, Some(Format::F32), desc.heads * desc.dk),
            fill(&buffers.k, Some(desc.k_format), desc.kv_heads * desc.dk),
            fill(&buffers.v, desc.v_format, desc.kv_heads * desc.dv),
        ]
    }
}

impl Layer<'_> {
    fn check(&self, desc: &AttentionDesc, sequence: u32, q: &[f32], out: &[f32], lse: &[f32]) {
        let [k, v] = &self.stored[sequence as usize];
        let data = AttentionData { q, k, v, sinks: &self.sinks, ..AttentionData::default() };
        let expected = cpu::attention(desc, &data).unwrap();
        let comparison = compare(out, &expected.values, desc.dv as usize).unwrap();
        assert!(comparison.within(1e-5), "sequence {sequence} of {desc:?}: {comparison}");
        assert_eq!(lse.len(), expected.log_sum_exp.len());
        for (found, expected) in lse.iter().zip(expected.log_sum_exp) {
            assert!((found - expected).powi(2) <= 1e-5, "log-sum-exp {found}, not {expected}");
        }
    }
}

/// One sequence of `len` tokens, stored one after another.
fn reference_desc(
    desc: &KvCacheDesc,
    visibility: Visibility,
    tokens: u32,
    len: u32,
) -> AttentionDesc {
    let strides = |format: Format, columns: u32, rows, heads| {
        Strides::token_major(format.bytes_for(columns.into()).unwrap(), rows, heads)
    };
    AttentionDesc {
        queries: tokens,
        dv: desc.dv,
        v_format: desc.v_format,
        scale: desc.scale,
        softcap: desc.softcap,
        visibility,
        sinks: desc.sinks,
        log_sum_exp: desc.log_sum_exp,
        q_strides: Some(strides(Format::F32, desc.dk, tokens, desc.heads)),
        k_strides: Some(strides(desc.k_format, desc.dk, len, desc.kv_heads)),
        v_strides: desc.v_format.map(|format| strides(format, desc.dv, len, desc.kv_heads)),
        ..AttentionDesc::new(desc.heads, desc.kv_heads, desc.dk, len, desc.k_format)
    }
}
