//! An attention cell's inputs: made and checked on the CPU ahead of time, and repeated on the GPU.

use anyhow::{Result, ensure};
use wgquant::half::f16;
use wgquant::tuning::Knobs;
use wgquant::wgpu::DeviceType;
use wgquant::{
    Attention, AttentionBuffers, AttentionData, AttentionDesc, BoundAttention, Context, Format,
    PlanOptions, Region, Strides, compare, cpu, measure, sample,
};

use super::name::Shape;

/// Rows of K or V before they repeat. Four fill whole words, and the prime keeps heads unlike.
const PERIOD: u64 = 4 * 1021;

/// A compiled cell, with everything that takes the CPU long.
pub struct Inputs {
    shape: Shape,
    plan: Attention,
    q: Vec<f32>,
    /// K, and V if it is kept: [`PERIOD`] rows, and how the whole is laid out.
    patterns: Vec<(Vec<u8>, Strides)>,
    mask: Vec<f16>,
    sinks: Vec<f32>,
    pages: Vec<u32>,
    /// The right outputs of the first sequence's first head, and of the last's last.
    expected: Vec<([u32; 2], Vec<f32>)>,
}

impl Inputs {
    pub fn new(context: &Context, shape: &Shape, knobs: Knobs) -> Result<Self> {
        let desc = &shape.desc;
        let options = PlanOptions { knobs, min_keys: desc.keys };
        let plan = Attention::plan_with(context, desc, &options)?;
        let pattern = |seed, format: Format, len: u32, strides: Strides| {
            sample::blocks(format, seed, PERIOD * u64::from(len)).map(|rows| (rows, strides))
        };
        let k = desc.k_strides.map(|strides| pattern(1, desc.k_format, desc.dk, strides));
        let v = desc.v_strides.map(|strides| pattern(2, desc.value_format(), desc.dv, strides));
        let mut pages = Vec::from_iter(0..desc.paging.map_or(0, |paging| paging.pages));
        fastrand::Rng::with_seed(3).shuffle(&mut pages);
        let mut inputs = Self {
            shape: shape.clone(),
            plan,
            q: sample::normal(4, desc.rows() as usize * desc.dk as usize, 2.0),
            patterns: k.into_iter().chain(v).collect::<wgquant::Result<_>>()?,
            mask: mask(shape),
            sinks: sample::normal(5, usize::from(desc.sinks) * desc.heads as usize, 4.0),
            pages,
            expected: Vec::new(),
        };
        for [sequence, head] in [[0, 0], [desc.sequences - 1, desc.heads - 1]] {
            inputs.expected.push(([sequence, head], inputs.reference(sequence, head)?));
        }
        Ok(inputs)
    }

    /// The CPU's output for one head of one sequence.
    fn reference(&self, sequence: u32, head: u32) -> Result<Vec<f32>> {
        let desc = &self.shape.desc;
        let kv_head = u64::from(head / (desc.heads / desc.kv_heads));
        let offset = |strides: &Strides, key: u32| {
            let within = match desc.paging.map(|paging| paging.page_len) {
                None => u64::from(sequence) * strides.sequence + u64::from(key) * strides.row,
                Some(len) => {
                    let page =
                        self.pages[(sequence * desc.keys.div_ceil(len) + key / len) as usize];
                    u64::from(page * len + key % len) * strides.row
                }
            };
            within + kv_head * strides.head
        };
        let gather = |(pattern, strides): &(Vec<u8>, Strides)| {
            let row = |key| {
                let start = offset(strides, key) % pattern.len() as u64;
                &pattern[start as usize..][..pattern.len() / PERIOD as usize]
            };
            Vec::from_iter((0..desc.keys).map(row)).concat()
        };
        let one_head = AttentionDesc {
            heads: 1,
            kv_heads: 1,
            sequences: 1,
            paging: None,
            k_strides: None,
            v_strides: None,
            ..desc.clone()
        };
        let q_len = desc.queries as usize * desc.dk as usize;
        let data = AttentionData {
            q: &self.q[(sequence as usize * desc.heads as usize + head as usize) * q_len..]
                [..q_len],
            k: &gather(&self.patterns[0]),
            v: &self.patterns.get(1).map(gather).unwrap_or_default(),
            mask: &self.mask,
            sinks: self.sinks.get(head as usize..=head as usize).unwrap_or_default(),
            ..AttentionData::default()
        };
        Ok(cpu::attention(&one_head, &data)?.values)
    }

    /// Binds enough layers that the GPU's cache cannot hold them, and checks the first one's output.
    ///
    /// All write the same output, so each waits for the one before, as in a model.
    pub fn checked_layers(&self, context: &Context) -> Result<Vec<BoundAttention>> {
        let (shape, desc) = (&self.shape, &self.shape.desc);
        // Sixteen rows keep every layer aligned.
        let rows = shape.rows().next_multiple_of(16);
        let discrete = context.adapter_info().device_type == DeviceType::DiscreteGpu;
        let room =
            if discrete { 4_000_000_000 } else { 1_000_000_000 } / (rows * shape.row_bytes());
        let count = u64::from(measure::rotation(context, shape.visible_bytes())).min(room.max(1));

        let mut caches = Vec::new();
        for (pattern, strides) in &self.patterns {
            let bytes = rows * (pattern.len() as u64 / PERIOD);
            let limit = context.capabilities().limits.max_buffer_size;
            let units = [strides.row, strides.head].into_iter().filter(|unit| *unit <= limit / 16);
            let unit = if bytes <= limit { bytes } else { units.max().unwrap_or(bytes) };
            let all = context.allocate(count * bytes, unit)?;
            measure::repeat(context, &all, pattern)?;
            caches.push((all, bytes));
        }
        let row_bytes = 4 * u64::from(desc.dv);
        let shared = AttentionBuffers {
            q: context.upload(&self.q, 4 * u64::from(desc.dk))?,
            mask: context.upload(&self.mask, 2 * u64::from(desc.keys))?,
            sinks: context.upload(&self.sinks, 4)?,
            pages: context.upload(&self.pages, 4)?,
            out: context.allocate(desc.rows() * row_bytes, row_bytes)?,
            ..AttentionBuffers::default()
        };
        let bind = |layer: u64| {
            let part = |(all, bytes): &(Region, u64)| all.slice(layer * bytes..(layer + 1) * bytes);
            let (k, v) = (part(&caches[0]), caches.get(1).map(part).unwrap_or_default());
            self.plan.bind(&AttentionBuffers { k, v, ..shared.clone() })
        };
        let layers = (0..count).map(bind).collect::<wgquant::Result<Vec<_>>>()?;
        context.run_blocking(|pass| layers[0].record(pass, desc.keys))?;
        self.verify(&context.download_blocking(&shared.out)?)?;
        Ok(layers)
    }

    fn verify(&self, out: &[f32]) -> Result<()> {
        let desc = &self.shape.desc;
        let [dv, heads, queries] = [desc.dv, desc.heads, desc.queries].map(|size| size as usize);
        for ([sequence, head], expected) in &self.expected {
            let rows = out.chunks(dv).skip(*sequence as usize * queries * heads + *head as usize);
            let found = Vec::from_iter(rows.step_by(heads).take(queries)).concat();
            let comparison = compare(&found, expected, dv)?;
            ensure!(
                comparison.within(1e-5),
                "head {head} of sequence {sequence} is wrong: {comparison}"
            );
        }
        Ok(())
    }
}

fn mask(shape: &Shape) -> Vec<f16> {
    let AttentionDesc { keys, queries, mask, .. } = shape.desc;
    let row = |query: u32| {
        let end = (keys + query + 1).saturating_sub(queries);
        let shown = shape.mask_window.map_or(0..keys, |len| end.saturating_sub(len)..end);
        (0..keys).map(move |key| if shown.contains(&key) { f16::ZERO } else { f16::NEG_INFINITY })
    };
    (0..mask.map_or(0, |_| queries)).flat_map(row).collect()
}
