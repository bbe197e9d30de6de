//! A small benchmark: one matvec and one decode step of attention, in several formats.

use js_sys::Function;
use serde_json::json;
use wasm_bindgen::prelude::*;
use wgquant::measure::{Timer, Timing, rotation, sampled};
use wgquant::{
    Attention, AttentionBuffers, AttentionDesc, Context, Format, Matvec, MatvecBuffers, MatvecDesc,
    PlanOptions, Result, sample,
};

use crate::{Gpu, tell};

const WEIGHT_FORMATS: [Format; 5] =
    [Format::F16, Format::Q8_0, Format::Q6_K, Format::Q4_K, Format::IQ2_XS];
const CACHE_FORMATS: [Format; 3] = [Format::F16, Format::Q8_0, Format::Q4_0];
const HEADS: u32 = 32;
const KV_HEADS: u32 = 8;
const HEAD_SIZE: u32 = 128;

#[wasm_bindgen]
impl Gpu {
    /// Runs the benchmark. `each` gets `{chart, format, micros, gbPerS}` for every bar.
    pub async fn bench(&self, each: Function) -> Result<(), JsError> {
        let context = &self.context;
        let (side, keys) = if context.capabilities().software { (512, 256) } else { (4096, 8192) };
        let report = |chart: &str, format: Format, (timing, bytes): (Timing, u64)| {
            let (micros, rate) = (timing.micros, timing.gb_per_s(bytes));
            tell(
                &each,
                &json!({"chart": chart, "format": format.name(), "micros": micros, "gbPerS": rate}),
            );
        };
        let chart = format!("Matvec, {side} × {side}");
        for format in WEIGHT_FORMATS {
            report(&chart, format, matvec(context, format, side).await?);
        }
        let chart = format!("Attention, {HEADS} heads over {KV_HEADS}, {keys} keys");
        for format in CACHE_FORMATS {
            report(&chart, format, attention(context, format, keys).await?);
        }
        Ok(())
    }
}

/// Gives the time and the bytes read. The chain rotates over more matrices than a GPU's cache holds.
async fn matvec(context: &Context, format: Format, side: u32) -> Result<(Timing, u64)> {
    let plan = Matvec::plan(context, MatvecDesc::new(format, side, side))?;
    let x = context.upload(&sample::normal(1, side as usize, 1.0), 4)?;
    let output = context.allocate(plan.output_bytes(), 4)?;
    let bytes = format.bytes_for(u64::from(side).pow(2))?;
    let bind = |seed: u32| {
        let weights = sampled(context, format, seed.into(), side, side)?.0;
        plan.bind(MatvecBuffers { weights, x: x.clone(), output: output.clone() })
    };
    let bound = (0..rotation(context, bytes)).map(bind).collect::<Result<Vec<_>>>()?;
    let timing = Timer::default()
        .time(context, 256, |pass, index| {
            bound[index as usize % bound.len()].record(pass);
            Ok(())
        })
        .await?;
    Ok((timing, bytes))
}

async fn attention(context: &Context, format: Format, keys: u32) -> Result<(Timing, u64)> {
    let desc = AttentionDesc::new(HEADS, KV_HEADS, HEAD_SIZE, keys, format);
    let options = PlanOptions { min_keys: keys, ..PlanOptions::default() };
    let plan = Attention::plan_with(context, &desc, &options)?;
    let q = context.upload(&sample::normal(1, (HEADS * HEAD_SIZE) as usize, 1.0), 4)?;
    let out = context.allocate(q.len(), 4)?;
    let bytes = 2 * format.bytes_for((KV_HEADS * keys * HEAD_SIZE).into())?;
    let cache = |seed: u32| sampled(context, format, seed.into(), KV_HEADS * keys, HEAD_SIZE);
    let bind = |layer: u32| {
        let (k, v) = (cache(2 * layer)?.0, cache(2 * layer + 1)?.0);
        plan.bind(&AttentionBuffers { q: q.clone(), k, v, out: out.clone(), ..Default::default() })
    };
    let bound = (0..rotation(context, bytes)).map(bind).collect::<Result<Vec<_>>>()?;
    let timing = Timer::default()
        .time(context, 256, |pass, index| bound[index as usize % bound.len()].record(pass, keys))
        .await?;
    Ok((timing, bytes))
}
