//! The cells that are wall times on the host: `planning` and `helpers`.

use std::time::Instant;

use anyhow::{Result, ensure};
use wgquant::measure::{self, Timing};
use wgquant::{
    Attention, AttentionCase, Context, Format, KvCache, KvCacheDesc, LayerBuffers, PlanOptions,
    compare, cpu, sample,
};

use super::attention::parse;
use super::cell::Cell;

/// Calls of a helper whose median is reported.
const CALLS: usize = 5;

fn cell(name: String, measure: impl Fn(&Context) -> Result<Timing> + 'static) -> Cell {
    Cell { name, bytes: 0, prepare: None, measure: Box::new(move |context, _| measure(context)) }
}

pub fn planning_cells() -> Result<Vec<Cell>> {
    let mut cells = Vec::new();
    for shape in ["gqa4/q8_0", "gqa8-64/f16", "28x4x128/q4_0", "mla/q8_0"] {
        let call = parse(&format!("{shape}/131072/1"))?.desc().clone();
        let desc = KvCacheDesc {
            dv: call.dv,
            v_format: call.v_format,
            ..KvCacheDesc::new(call.heads, call.kv_heads, call.dk, call.keys, call.k_format)
        };
        cells.push(cell(format!("{shape}/kernel"), move |context| {
            let options = PlanOptions { min_keys: call.keys, ..PlanOptions::default() };
            Ok(measure::planning(context, |fresh| Attention::plan_with(fresh, &call, &options))?)
        }));
        for (suffix, step_sizes) in [("cache", vec![1]), ("cache-1-to-8", Vec::from_iter(1..=8))] {
            let desc = KvCacheDesc { step_sizes, ..desc.clone() };
            cells
                .push(cell(format!("{shape}/{suffix}"), move |context| plan_cache(context, &desc)));
        }
    }
    Ok(cells)
}

/// A cache and its first layer, which between them compile every kernel.
fn plan_cache(context: &Context, desc: &KvCacheDesc) -> Result<Timing> {
    let bytes = 4 * 8 * u64::from(desc.heads * desc.dk);
    let (new, out) = (context.allocate(bytes, 4)?, context.allocate(bytes, 4)?);
    let v = desc.v_format.map(|_| new.clone()).unwrap_or_default();
    let buffers = LayerBuffers::new(&new, &new, v, out);
    Ok(measure::planning(context, |fresh| KvCache::new(fresh, desc)?.add_layer(&buffers))?)
}

pub fn helper_cells() -> Vec<Cell> {
    type Helper = fn(&Context, u32) -> Result<Timing>;
    let helpers: [(_, Helper); 4] = [
        ("dequantize/q4_k/{}x4096", dequantize),
        ("quantize/q8_0/{}x4096", quantize),
        ("matvec/q4_k/{}x4096", matvec),
        ("attention/gqa4/q8_0/{}/1", attention),
    ];
    let sized = |(name, helper): (&str, Helper)| {
        [16, 4096].map(|size| {
            cell(name.replace("{}", &size.to_string()), move |context| helper(context, size))
        })
    };
    helpers.into_iter().flat_map(sized).collect()
}

fn dequantize(context: &Context, rows: u32) -> Result<Timing> {
    let bytes = sample::blocks(Format::Q4_K, 1, 4096 * u64::from(rows))?;
    let call = || context.dequantize_blocking(Format::Q4_K, &bytes);
    verify(&call()?, &cpu::dequantize(Format::Q4_K, &bytes)?, 0.0)?;
    time(call)
}

fn quantize(context: &Context, rows: u32) -> Result<Timing> {
    let values = sample::normal(1, 4096 * rows as usize, 1.0);
    let call = || context.quantize_blocking(Format::Q8_0, &values);
    let decode = |bytes: Vec<u8>| cpu::dequantize(Format::Q8_0, &bytes);
    verify(&decode(call()?)?, &decode(cpu::quantize(Format::Q8_0, &values)?)?, 1e-6)?;
    time(call)
}

fn matvec(context: &Context, rows: u32) -> Result<Timing> {
    let weights = sample::blocks(Format::Q4_K, 1, 4096 * u64::from(rows))?;
    let x = sample::normal(2, 4096, 1.0);
    let call = || context.matvec_blocking(Format::Q4_K, &weights, rows, 4096, &x);
    verify(&call()?, &cpu::matvec(Format::Q4_K, &weights, rows, 4096, &x)?, 1e-5)?;
    time(call)
}

fn attention(context: &Context, keys: u32) -> Result<Timing> {
    let case = AttentionCase::sample(parse(&format!("gqa4/q8_0/{keys}/1"))?.desc(), 1)?;
    let call = || context.attention_blocking(&case.desc, &case.data());
    verify(&call()?.values, &cpu::attention(&case.desc, &case.data())?.values, 1e-5)?;
    time(call)
}

fn verify(found: &[f32], expected: &[f32], tolerance: f64) -> Result<()> {
    let comparison = compare(found, expected, expected.len())?;
    ensure!(comparison.within(tolerance), "the result is wrong: {comparison}");
    Ok(())
}

fn time<T>(call: impl Fn() -> wgquant::Result<T>) -> Result<Timing> {
    let timed = |_| {
        let start = Instant::now();
        call().map(|_| start.elapsed())
    };
    let mut times = (0..CALLS).map(timed).collect::<wgquant::Result<Vec<_>>>()?;
    times.sort();
    Ok(times[CALLS / 2].into())
}
