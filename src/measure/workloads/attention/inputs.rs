//! Attention's random inputs: made on the CPU, and repeated on the GPU.

use half::f16;

use crate::error::ensure;
use crate::measure::harness::Purpose;
use crate::measure::inputs::{ensure_room, repeat};
use crate::problem::{Layout, Operand};
use crate::{
    AttentionBuffers, AttentionDesc, Context, Format, MaskDesc, Region, Result, cpu, sample,
};

/// Rows of a benchmark's K or V before they repeat. Four fill whole words, and the prime keeps
/// heads unlike.
const PERIOD: u64 = 4 * 1021;
/// A check's mask hides one key in this many.
const HIDDEN_EVERY: u32 = 13;
/// What is added to one channel of keys with outliers. The others have a deviation of 1.
const OUTLIER: f32 = 16.0;

/// What the inputs are like, beyond their descriptor.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traits {
    /// The mask shows each query a causal window of this many keys.
    pub mask_window: Option<u32>,
    /// One channel of every key is far larger than the rest.
    pub outliers: bool,
}

/// The inputs of one call.
pub(in crate::measure) struct Inputs {
    pub(super) desc: AttentionDesc,
    pub(super) q: Vec<f32>,
    /// K, and V unless it is a view of K.
    pub(super) caches: Vec<Cache>,
    pub(super) mask: Vec<f16>,
    pub(super) sinks: Vec<f32>,
    pub(super) pages: Vec<u32>,
}

/// K or V.
pub(super) struct Cache {
    operand: Operand,
    /// The rows that it holds over and over.
    pattern: Vec<u8>,
}

impl Cache {
    /// The row in a slot, KV head and sequence.
    pub fn row(&self, index: [u32; 3]) -> &[u8] {
        let start = self.operand.offset(index) % self.pattern.len() as u64;
        &self.pattern[start as usize..][..self.operand.row_bytes as usize]
    }
}

/// The bytes from one layer's K or V to the next's. Sixteen rows keep every layer aligned.
fn layer_stride(operand: &Operand) -> u64 {
    operand.bytes().next_multiple_of(16 * operand.row_bytes)
}

/// The layout of K and of a V that is stored, with their formats and row lengths.
fn stored(desc: &AttentionDesc, layout: &Layout) -> Vec<(Operand, Format, u32)> {
    let v = desc.v_format.map(|format| (layout.v, format, desc.dv));
    [(layout.k, desc.k_format, desc.dk)].into_iter().chain(v).collect()
}

impl Inputs {
    /// Refuses a call that the workload has no inputs for, or whose inputs would not fit in memory.
    pub fn admit(context: &Context, desc: &AttentionDesc, purpose: Purpose) -> Result<()> {
        let layout = Layout::new(desc)?;
        let stored = stored(desc, &layout);
        let in_rows =
            |operand: &Operand| operand.strides.iter().all(|s| s % operand.row_bytes == 0);
        let unsupported = [
            ("max_bias", desc.max_bias != 0.0),
            ("lengths", desc.lengths),
            ("log_sum_exp", desc.log_sum_exp),
            ("q_strides", desc.q_strides.is_some()),
            ("the mask's layout", desc.mask.is_some_and(|mask| mask != MaskDesc::default())),
            ("a stride of part of a row", !stored.iter().all(|(operand, ..)| in_rows(operand))),
        ];
        for (what, set) in unsupported {
            ensure(!set, what, "set", "attention's workload does not take it")?;
        }

        let caches: u64 = stored.iter().map(|(operand, ..)| layer_stride(operand)).sum();
        let mask = layout.mask.map_or(0, |mask| mask.bytes());
        let others = layout.q.bytes() + mask + layout.out.bytes() + 4 * desc.table_entries();
        // The reference gathers one KV head at a time, and sums in f64.
        let head = u64::from(desc.keys) * (layout.k.row_bytes + layout.v.row_bytes);
        let patterns = if purpose == Purpose::Check { caches } else { 0 };
        ensure_room(context, caches + others, patterns + head + others + 4 * layout.out.bytes())
    }

    pub(super) fn new(
        context: &Context,
        desc: &AttentionDesc,
        traits: Traits,
        purpose: Purpose,
    ) -> Result<Self> {
        Self::admit(context, desc, purpose)?;
        let cache = |(seed, (operand, format, len)): (u64, (Operand, Format, u32))| {
            let rows = match purpose {
                Purpose::Check => layer_stride(&operand) / operand.row_bytes,
                Purpose::Benchmark => PERIOD,
            };
            let elements = rows * u64::from(len);
            if !(traits.outliers && operand.name == "K") {
                return Ok(Cache { operand, pattern: sample::blocks(format, seed, elements)? });
            }
            let mut keys = sample::normal(seed, elements as usize, 1.0);
            keys.iter_mut().step_by(len as usize).for_each(|element| *element += OUTLIER);
            Ok(Cache { operand, pattern: cpu::quantize(format, &keys)? })
        };
        let pool = desc.paging.map_or(0, |paging| paging.pages);
        let mut pool = Vec::from_iter(0..pool);
        fastrand::Rng::with_seed(3).shuffle(&mut pool);
        Ok(Self {
            desc: desc.clone(),
            q: sample::normal(4, desc.rows() as usize * desc.dk as usize, 2.0),
            caches: (1..)
                .zip(stored(desc, &Layout::new(desc)?))
                .map(cache)
                .collect::<Result<_>>()?,
            mask: mask(desc, traits.mask_window, purpose),
            sinks: sample::normal(5, usize::from(desc.sinks) * desc.heads as usize, 4.0),
            pages: pool.into_iter().cycle().take(desc.table_entries() as usize).collect(),
        })
    }

    /// The bytes of one layer's K and V.
    pub fn layer_bytes(&self) -> u64 {
        self.caches.iter().map(|cache| layer_stride(&cache.operand)).sum()
    }

    /// The K, and the V if it is stored, of `count` layers end to end.
    pub fn caches(&self, context: &Context, count: u64) -> Result<Vec<Region>> {
        let limit = context.capabilities().limits.max_buffer_size;
        let fill = |Cache { operand, pattern }: &Cache| {
            // Buffers are cut between layers, or else between the largest units that fit one.
            let layer = layer_stride(operand);
            let unit = if layer <= limit { layer } else { operand.largest_unit(limit) };
            let region = context.allocate(count * layer, unit)?;
            repeat(context, &region, pattern).map(|()| region)
        };
        self.caches.iter().map(fill).collect()
    }

    /// The operands of `count` layers, whose K and V are cut from `caches`. They share the rest.
    pub fn upload(
        &self,
        context: &Context,
        caches: &[Region],
        count: u64,
    ) -> Result<Vec<AttentionBuffers>> {
        let desc = &self.desc;
        let shared = AttentionBuffers {
            q: context.upload(&self.q, 4 * u64::from(desc.dk))?,
            mask: context.upload(&self.mask, 2 * u64::from(desc.keys))?,
            sinks: context.upload(&self.sinks, 4)?,
            pages: context.upload(&self.pages, 4)?,
            out: self.output(context)?,
            ..AttentionBuffers::default()
        };
        let layer = |index: u64| {
            let mut parts = caches.iter().zip(&self.caches).map(|(all, cache)| {
                let stride = layer_stride(&cache.operand);
                all.slice(index * stride..(index + 1) * stride)
            });
            let [k, v] = [(); 2].map(|()| parts.next().unwrap_or_default());
            AttentionBuffers { k, v, ..shared.clone() }
        };
        Ok((0..count).map(layer).collect())
    }

    /// A new output, of zeros.
    pub fn output(&self, context: &Context) -> Result<Region> {
        let row_bytes = 4 * u64::from(self.desc.dv);
        context.allocate(self.desc.rows() * row_bytes, row_bytes)
    }
}

fn mask(desc: &AttentionDesc, window: Option<u32>, purpose: Purpose) -> Vec<f16> {
    let AttentionDesc { keys, queries, mask, .. } = *desc;
    let row = |query: u32| {
        let end = (keys + query + 1).saturating_sub(queries);
        let shown = window.map_or(0..keys, |len| end.saturating_sub(len)..end);
        (0..keys).map(move |key| {
            let hole = purpose == Purpose::Check && (key + query).is_multiple_of(HIDDEN_EVERY);
            if shown.contains(&key) && !hole { f16::ZERO } else { f16::NEG_INFINITY }
        })
    };
    (0..mask.map_or(0, |_| queries)).flat_map(row).collect()
}
