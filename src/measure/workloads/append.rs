//! Appending to a KV cache. The same K and V go to one layer over and over, so that each append
//! waits for the one before.

use crate::gpu::begin_pass;
use crate::measure::harness::{Expected, Harness, Measured, Workload, rounded};
use crate::{
    Context, Format, KvCache, KvCacheDesc, LayerBuffers, PlanOptions, QuantizeDesc, Result, sample,
};

const HEADS: u32 = 32;
const KV_HEADS: u32 = 8;
const HEAD_SIZE: u32 = 128;
const CAPACITY: u32 = 512;

/// Appending tokens to one layer of a [`KvCache`] with 32 heads over 8 of 128.
#[derive(Clone, Debug)]
pub struct AppendWorkload {
    /// K's and V's.
    formats: [Format; 2],
    tokens: u32,
}

impl AppendWorkload {
    /// Appends `tokens`, 512 at most, to a cache in these formats.
    pub fn new(k_format: Format, v_format: Format, tokens: u32) -> Self {
        Self { formats: [k_format, v_format], tokens }
    }

    /// The elements of K that are appended, and those of V.
    fn len(&self) -> u64 {
        u64::from(self.tokens) * u64::from(KV_HEADS * HEAD_SIZE)
    }

    fn plan(&self, context: &Context) -> Result<KvCache> {
        let desc = KvCacheDesc {
            v_format: Some(self.formats[1]),
            step_sizes: vec![self.tokens],
            ..KvCacheDesc::new(HEADS, KV_HEADS, HEAD_SIZE, CAPACITY, self.formats[0])
        };
        let options = PlanOptions { min_keys: CAPACITY, ..PlanOptions::default() };
        KvCache::with_options(context, &desc, &options)
    }
}

impl Workload for AppendWorkload {
    const TOLERANCE: f64 = QuantizeDesc::TOLERANCE;

    fn bytes(&self) -> Result<u64> {
        let moved = |format: Format| Ok(4 * self.len() + format.bytes_for(self.len())?);
        self.formats.map(moved).into_iter().sum()
    }

    fn prepare(&self, context: &Context) {
        drop(self.plan(context));
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        let context = harness.context;
        let mut cache = self.plan(context)?;
        let new = [1, 2].map(|seed| sample::normal(seed, self.len() as usize, 1.0));
        let [k, v] = new.each_ref().map(|values| context.upload(values, 4));
        let [q, out] =
            [(); 2].map(|()| context.allocate((4 * self.tokens * HEADS * HEAD_SIZE).into(), 4));
        let layer = cache.add_layer(&LayerBuffers::new(q?, k?, v?, out?))?;
        let mut encoder = context.device().create_command_encoder(&Default::default());
        let step = cache.step(&mut begin_pass(&mut encoder), self.tokens)?;
        context.queue().submit([encoder.finish()]);

        let mut expected = Expected::new(self.len() as usize);
        let stores = [layer.keys(), layer.values()].into_iter().zip(self.formats);
        for ((store, format), new) in stores.zip(new) {
            for (index, row) in (0..).zip(rounded(format, &new)?.chunks(HEAD_SIZE as usize)) {
                let slot = index % KV_HEADS * CAPACITY + index / KV_HEADS;
                expected.add(store, format, (slot * HEAD_SIZE).into(), row)?;
            }
        }
        harness.measure(self, &[layer], &expected, |layer, pass| step.append(pass, layer)).await
    }
}
