//! The cells of `append` and `cache`: what a growing, paged or windowed cache costs.

use anyhow::{Result, ensure};
use wgquant::measure::{Timer, Timing};
use wgquant::tuning::Knobs;
use wgquant::{
    BoundAttention, Context, Format, KvCache, KvCacheDesc, LayerBuffers, PlanOptions, compare, cpu,
    sample,
};

use super::Cell;
use super::attention::{self, given_or};

/// Each figure comes after the one that it is to be compared with.
const COMPARED: [&str; 7] = [
    "32768/1/causal",
    "32768/1/causal/page16",
    "32768/1/causal/page64",
    "4096/1/causal",
    "131072/1/window4096",
    "4096/1",
    "131072/1/mask-window4096",
];

pub fn cache_cells(formats: &[Format]) -> Result<Vec<Cell>> {
    let mut cells = Vec::new();
    let formats = given_or(formats, &[Format::Q8_0, Format::F16]);
    for format in formats.iter().filter(|format| Format::CACHE.contains(format)) {
        let cell = |rest: &str, time| {
            attention::cell(&format!("gqa4/{format}/{rest}"), Knobs::default(), time)
        };
        for rest in COMPARED {
            cells.push(cell(rest, attention::time)?);
        }
        for (by, time) in [("bare", bare_recording as attention::Time), ("wgquant", recording)] {
            let cell = cell("4096/1/causal", time)?;
            cells.push(Cell { name: format!("{}/record-{by}", cell.name), bytes: 0, ..cell });
        }
    }
    Ok(cells)
}

/// A timer for CPU times, which scatter more than the GPU's.
fn patient(timer: &Timer) -> Timer {
    Timer { samples: 4 * timer.samples, ..timer.clone() }
}

fn recording(
    context: &Context,
    timer: &Timer,
    layers: &[BoundAttention],
    keys: u32,
) -> Result<Timing> {
    Ok(attention::time(context, &patient(timer), layers, keys)?.of_recording())
}

fn bare_recording(
    context: &Context,
    timer: &Timer,
    layers: &[BoundAttention],
    keys: u32,
) -> Result<Timing> {
    Ok(pollster::block_on(patient(timer).time_bare(context, layers, keys))?.of_recording())
}

pub fn append_cells(formats: &[Format]) -> Result<Vec<Cell>> {
    let alike = given_or(formats, Format::CACHE).iter().filter(|f| Format::CACHE.contains(f));
    let mixed = formats.is_empty().then_some((Format::Q8_0, Format::Q4_0));
    let mut cells = Vec::new();
    for (k, v) in alike.map(|format| (*format, *format)).chain(mixed) {
        for tokens in [1, 8] {
            let desc = KvCacheDesc {
                v_format: Some(v),
                step_sizes: vec![tokens],
                ..KvCacheDesc::new(32, 8, 128, 512, k)
            };
            let len = u64::from(tokens * desc.kv_heads * desc.dk);
            let formats = if k == v { k.to_string() } else { format!("{k}+{v}") };
            let planned = desc.clone();
            cells.push(Cell {
                name: format!("gqa4/{formats}/{tokens}").to_lowercase(),
                bytes: 8 * len + k.bytes_for(len)? + v.bytes_for(len)?,
                prepare: Some(Box::new(move |context| drop(plan(context, &planned)))),
                measure: Box::new(move |context, timer| append(context, timer, &desc)),
            });
        }
    }
    Ok(cells)
}

fn plan(context: &Context, desc: &KvCacheDesc) -> wgquant::Result<KvCache> {
    KvCache::with_options(
        context,
        desc,
        &PlanOptions { min_keys: desc.capacity, ..Default::default() },
    )
}

/// One layer's K and V, appended over and over, so that each append waits for the one before.
fn append(context: &Context, timer: &Timer, desc: &KvCacheDesc) -> Result<Timing> {
    let tokens = desc.step_sizes[0];
    let (d, kv_heads) = (desc.dk as usize, desc.kv_heads as usize);
    let new = [1, 2].map(|seed| sample::normal(seed, tokens as usize * kv_heads * d, 1.0));
    let [k, v] = new.each_ref().map(|values| context.upload(values, 4));
    let [q, out] =
        [(); 2].map(|()| context.allocate((4 * tokens * desc.heads * desc.dk).into(), 4));
    let mut cache = plan(context, desc)?;
    let layer = cache.add_layer(&LayerBuffers::new(q?, k?, v?, out?))?;
    let mut encoder = context.device().create_command_encoder(&Default::default());
    let step = cache.step(&mut encoder.begin_compute_pass(&Default::default()), tokens)?;
    context.queue().submit([encoder.finish()]);
    context.run_blocking(|pass| step.append(pass, &layer))?;

    let stored =
        [(layer.keys(), desc.k_format), (layer.values(), desc.attention(1).value_format())];
    for ((region, format), new) in stored.into_iter().zip(new) {
        let all = cpu::dequantize(format, &context.download_blocking(region)?)?;
        let row =
            |i: usize| &all[(i % kv_heads * desc.capacity as usize + i / kv_heads) * d..][..d];
        let found = Vec::from_iter((0..new.len() / d).map(row)).concat();
        let expected = cpu::dequantize(format, &cpu::quantize(format, &new)?)?;
        // The tolerance admits the odd value at a tie, which may take the neighbouring code.
        let comparison = compare(&found, &expected, found.len())?;
        ensure!(comparison.within(1e-4), "the stored rows are wrong: {comparison}");
    }
    Ok(pollster::block_on(timer.time(context, 64, |pass, _| step.append(pass, &layer)))?)
}
