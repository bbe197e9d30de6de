//! The CPU's output for attention's inputs, a KV head at a time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::inputs::{Cache, Inputs};
use crate::error::ensure;
use crate::measure::harness::Expected;
use crate::{AttentionData, AttentionDesc, Format, Region, Result, cpu};

/// The most multiply-adds that a reference takes: a few minutes of one core.
const MAX_WORK: f64 = 2e11;

/// Some rows of the right output.
#[derive(Clone, Debug)]
pub(in crate::measure) struct Reference {
    dv: usize,
    /// The rows, by their index in the output.
    rows: BTreeMap<u64, Vec<f32>>,
}

impl Reference {
    /// Every row.
    pub fn whole(inputs: &Inputs) -> Result<Self> {
        let (desc, group) = (&inputs.desc, inputs.desc.group());
        let groups = (0..desc.kv_heads).map(|kv_head| kv_head * group..(kv_head + 1) * group);
        let of_sequence = |sequence| groups.clone().map(move |heads| (sequence, heads));
        Self::of(inputs, (0..desc.sequences).flat_map(of_sequence))
    }

    /// The rows of the first sequence's first head, and of the last's last.
    pub(super) fn ends(inputs: &Inputs) -> Result<Self> {
        let AttentionDesc { sequences, heads, .. } = inputs.desc;
        Self::of(inputs, [(0, 0..1), (sequences - 1, heads - 1..heads)].into_iter())
    }

    /// The rows of `parts`, each of which is a sequence and some heads that share a KV head.
    fn of(inputs: &Inputs, parts: impl Iterator<Item = (u32, Range<u32>)> + Clone) -> Result<Self> {
        let desc = &inputs.desc;
        let heads: f64 = parts.clone().map(|(_, heads)| heads.len() as f64).sum();
        let factors = [desc.queries, desc.keys, desc.dk + desc.dv].map(f64::from);
        let work = heads * factors.iter().product::<f64>();
        ensure(
            work <= MAX_WORK,
            "the CPU reference's work",
            format_args!("{work:.1e} multiply-adds, of {MAX_WORK:.0e} allowed"),
            "a workload must be checked in minutes: use smaller sizes",
        )?;

        let (dv, mut rows) = (desc.dv as usize, BTreeMap::new());
        for (sequence, heads) in parts {
            let values = attend(inputs, sequence, heads.clone())?;
            let queries = (0..desc.queries)
                .map(|query| u64::from(sequence) * u64::from(desc.queries) + u64::from(query));
            let indices = queries.flat_map(|query| {
                heads.clone().map(move |head| query * u64::from(desc.heads) + u64::from(head))
            });
            rows.extend(indices.zip(values.chunks(dv).map(<[f32]>::to_vec)));
        }
        Ok(Self { dv, rows })
    }

    /// These rows, as what `out` should hold.
    pub fn expected_in(&self, out: &Region) -> Result<Expected> {
        let mut expected = Expected::new(self.dv);
        let rows = Vec::from_iter(&self.rows);
        for run in rows.chunk_by(|a, b| a.0 + 1 == *b.0) {
            let values = Vec::from_iter(run.iter().flat_map(|(_, row)| *row).copied());
            expected.add(out, Format::F32, run[0].0 * self.dv as u64, &values)?;
        }
        Ok(expected)
    }
}

/// The output, as `[queries, heads, dv]`, of `heads` of one sequence that share a KV head.
fn attend(inputs: &Inputs, sequence: u32, heads: Range<u32>) -> Result<Vec<f32>> {
    let desc = &inputs.desc;
    let slot = |key: u32| match desc.paging {
        None => key,
        Some(paging) => {
            let table = &inputs.pages[sequence as usize * desc.table_len() as usize..];
            table[(key / paging.page_len) as usize] * paging.page_len + key % paging.page_len
        }
    };
    let gather = |cache: &Cache| {
        let row = |key| cache.row([slot(key), heads.start / desc.group(), sequence]);
        let mut rows = Vec::with_capacity(desc.keys as usize * row(0).len());
        (0..desc.keys).for_each(|key| rows.extend_from_slice(row(key)));
        rows
    };
    let part = AttentionDesc {
        heads: heads.len() as u32,
        kv_heads: 1,
        sequences: 1,
        paging: None,
        k_strides: None,
        v_strides: None,
        ..desc.clone()
    };
    let head_len = desc.queries as usize * desc.dk as usize;
    let first = sequence as usize * desc.heads as usize + heads.start as usize;
    let data = AttentionData {
        q: &inputs.q[first * head_len..][..heads.len() * head_len],
        k: &gather(&inputs.caches[0]),
        v: &inputs.caches.get(1).map(gather).unwrap_or_default(),
        mask: &inputs.mask,
        sinks: inputs.sinks.get(heads.start as usize..heads.end as usize).unwrap_or_default(),
        ..AttentionData::default()
    };
    Ok(cpu::attention(&part, &data)?.values)
}
