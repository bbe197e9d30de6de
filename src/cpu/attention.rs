//! Attention by its definition, in float64.

use std::ops::Range;

use half::f16;

use super::dequantize_into;
use crate::error::zeros;
use crate::problem::{Layout, Operand};
use crate::{
    AttentionData, AttentionDesc, AttentionOutput, EMPTY_LOG_SUM_EXP, Format, Result, Visibility,
};

/// Attends as [`AttentionDesc`] defines, in float64. Hidden keys have no effect, whatever they hold.
pub fn attention(desc: &AttentionDesc, data: &AttentionData<'_>) -> Result<AttentionOutput> {
    let layout = Layout::new(desc)?;
    data.check(desc, &layout)?;
    let problem = Problem { desc, data, layout };
    let dv = desc.dv as usize;
    let mut values = zeros("the output", desc.rows() * dv as u64)?;
    let mut log_sum_exp = zeros("the log-sum-exp", desc.rows())?;
    for sequence in 0..desc.sequences {
        for kv_head in 0..desc.kv_heads {
            for (index, row) in problem.attend(sequence, kv_head)? {
                let at = problem.layout.lse.offset(index) as usize / 4;
                log_sum_exp[at] = row.finish(&mut values[at * dv..][..dv]);
            }
        }
    }
    log_sum_exp.retain(|_| desc.log_sum_exp);
    Ok(AttentionOutput { values, log_sum_exp })
}

/// Joins the results over two disjoint sets of keys, and adds `sinks`, one for each head, if there are any.
pub fn merge(
    first: &AttentionOutput,
    second: &AttentionOutput,
    sinks: &[f32],
) -> Result<AttentionOutput> {
    let dv = first.check_merge(second, sinks)?;
    let mut merged = first.clone();
    for (at, log_sum_exp) in merged.log_sum_exp.iter_mut().enumerate() {
        let mut row = Softmax::new(dv, sinks.get(at % sinks.len().max(1)).copied());
        for part in [first, second] {
            row.add(part.log_sum_exp[at].into(), &part.values[at * dv..][..dv]);
        }
        *log_sum_exp = row.finish(&mut merged.values[at * dv..][..dv]);
    }
    Ok(merged)
}

struct Problem<'a> {
    desc: &'a AttentionDesc,
    data: &'a AttentionData<'a>,
    layout: Layout,
}

impl Problem<'_> {
    /// The rows that read one KV head, each after its query, head and sequence.
    fn attend(&self, sequence: u32, kv_head: u32) -> Result<Vec<([u32; 3], Softmax)>> {
        let Self { desc, data, layout } = self;
        let heads = kv_head * desc.group()..(kv_head + 1) * desc.group();
        let start =
            |head: u32| Softmax::new(desc.dv as usize, data.sinks.get(head as usize).copied());
        let mut rows: Vec<_> = heads
            .flat_map(|head| {
                (0..desc.queries).map(move |query| ([query, head, sequence], start(head)))
            })
            .collect();

        let len = data.lengths.get(sequence as usize).map_or(desc.keys, |len| desc.keys.min(*len));
        let v_bytes = if desc.v_format.is_some() { data.v } else { data.k };
        let (mut k, mut v) = (vec![0.0; desc.dk as usize], vec![0.0; desc.dv as usize]);
        for key in 0..len {
            let Some(slot) = self.slot(sequence, key) else { continue };
            decode(desc.k_format, data.k, &layout.k, [slot, kv_head, sequence], &mut k)?;
            decode(desc.value_format(), v_bytes, &layout.v, [slot, kv_head, sequence], &mut v)?;
            for (index, row) in &mut rows {
                let Some(bias) = self.bias(*index, key, len) else { continue };
                let q = &data.q[layout.q.offset(*index) as usize / 4..];
                let dot: f64 = q.iter().zip(&k).map(|(q, k)| f64::from(*q) * f64::from(*k)).sum();
                let (x, cap) = (f64::from(desc.dot_scale()) * dot, f64::from(desc.softcap));
                // A cap or an exponential would turn an infinite score into a plausible weight.
                let x = if x.is_finite() { x } else { f64::NAN };
                row.add(if cap == 0.0 { x } else { cap * (x / cap).tanh() } + bias, &v);
            }
        }
        Ok(rows)
    }

    /// The cache row that holds `key`, unless its page is absent.
    fn slot(&self, sequence: u32, key: u32) -> Option<u32> {
        let Some(paging) = self.desc.paging else { return Some(key) };
        let table = &self.data.pages[sequence as usize * self.desc.table_len() as usize..];
        let page = table[(key / paging.page_len) as usize];
        (page < paging.pages).then(|| page * paging.page_len + key % paging.page_len)
    }

    /// What is added to the logit of `key`, unless it is hidden.
    fn bias(&self, [query, head, sequence]: [u32; 3], key: u32, len: u32) -> Option<f64> {
        if !visible_range(self.desc, query, len).contains(&key) {
            return None;
        }
        let Some(mask) = &self.layout.mask else { return Some(0.0) };
        let start = mask.offset([query, head % mask.counts[1], sequence % mask.counts[2]]);
        let bias = self.data.mask[start as usize / 2 + key as usize];
        (bias != f16::NEG_INFINITY).then(|| alibi_slope(self.desc, head) * bias.to_f64())
    }
}

fn decode(
    format: Format,
    bytes: &[u8],
    operand: &Operand,
    index: [u32; 3],
    row: &mut [f32],
) -> Result<()> {
    dequantize_into(
        format,
        &bytes[operand.offset(index) as usize..][..operand.row_bytes as usize],
        row,
    )
}

fn visible_range(desc: &AttentionDesc, query: u32, len: u32) -> Range<u32> {
    let end = (len + query + 1).saturating_sub(desc.queries);
    match desc.visibility {
        Visibility::All => 0..len,
        Visibility::Causal => 0..end,
        Visibility::Window(window) => end.saturating_sub(window)..end,
    }
}

fn alibi_slope(desc: &AttentionDesc, head: u32) -> f64 {
    let (head, power) = (f64::from(head), f64::from(1u32 << desc.heads.ilog2()));
    let step = if head < power { head + 1.0 } else { head - power + 0.5 };
    (-f64::from(desc.max_bias) * step / power).exp2()
}

/// A softmax-weighted sum under way. Weights are relative to the largest logit so far.
struct Softmax {
    largest: f64,
    total: f64,
    sums: Vec<f64>,
}

impl Softmax {
    fn new(len: usize, sink: Option<f32>) -> Self {
        let mut empty = Self { largest: f64::NEG_INFINITY, total: 0.0, sums: vec![0.0; len] };
        if let Some(sink) = sink {
            empty.add(sink.into(), &[]);
        }
        empty
    }

    fn add(&mut self, logit: f64, values: &[f32]) {
        if logit <= EMPTY_LOG_SUM_EXP.into() {
            return;
        }
        if logit > self.largest {
            let factor = (self.largest - logit).exp();
            self.total *= factor;
            self.sums.iter_mut().for_each(|sum| *sum *= factor);
            self.largest = logit;
        }
        let weight = (logit - self.largest).exp();
        self.total += weight;
        self.sums
            .iter_mut()
            .zip(values)
            .for_each(|(sum, value)| *sum += weight * f64::from(*value));
    }

    /// Writes the output row, and returns its log-sum-exp.
    fn finish(&self, output: &mut [f32]) -> f32 {
        if self.total == 0.0 {
            output.fill(0.0);
            return EMPTY_LOG_SUM_EXP;
        }
        output
            .iter_mut()
            .zip(&self.sums)
            .for_each(|(value, sum)| *value = (sum / self.total) as f32);
        (self.largest + self.total.ln()) as f32
    }
}
