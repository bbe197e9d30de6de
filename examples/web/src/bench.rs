//! A small benchmark: one matvec and one decode step of attention, in several formats.

use js_sys::Function;
use serde_json::json;
use wasm_bindgen::prelude::*;
use wgquant::measure::{AttentionWorkload, Measured, Timer};
use wgquant::{AttentionDesc, Format, MatvecDesc};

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
    ///
    /// An operation whose output is not the CPU's is not timed, and ends the benchmark.
    pub async fn bench(&self, each: Function) -> Result<(), JsError> {
        let (context, timer) = (&self.context, Timer::default());
        let (side, keys) = if context.capabilities().software { (512, 256) } else { (4096, 8192) };
        let report = |chart: &str, format: Format, measured: wgquant::Result<Measured>| {
            let Measured { timing, bytes, .. } =
                measured.map_err(|error| JsError::new(&format!("{chart}, {format}: {error}")))?;
            let (micros, rate) = (timing.micros, timing.gb_per_s(bytes));
            let bar =
                json!({"chart": chart, "format": format.name(), "micros": micros, "gbPerS": rate});
            Ok::<_, JsError>(tell(&each, &bar))
        };
        let chart = format!("Matvec, {side} × {side}");
        for format in WEIGHT_FORMATS {
            let workload = MatvecDesc::new(format, side, side);
            report(&chart, format, timer.measure(context, &workload).await)?;
        }
        let chart = format!("Attention, {HEADS} heads over {KV_HEADS}, {keys} keys");
        for format in CACHE_FORMATS {
            let desc = AttentionDesc::new(HEADS, KV_HEADS, HEAD_SIZE, keys, format);
            report(&chart, format, timer.measure(context, &AttentionWorkload::new(desc)).await)?;
        }
        Ok(())
    }
}
