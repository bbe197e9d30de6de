//! Attention, as the search sees it.

mod moves;
mod rig;

use self::rig::AttentionRig;
use super::options::TuneOptions;
use super::space::{Bucket, Rig, Space, Spread};
use crate::measure::harness::{Purpose, Workload};
use crate::measure::workloads::attention::{AttentionWorkload, Inputs};
use crate::tuning::{Config, KV_BUCKET_STARTS, Knobs, Shape};
use crate::{Capabilities, Context, Result};

impl Space for Shape {
    const UNIT: &str = "keys";

    type Rig = AttentionRig;

    fn start(options: &TuneOptions) -> Knobs {
        options.start
    }

    fn admit(&self, context: &Context) -> Result<()> {
        Inputs::admit(context, &self.desc(AttentionRig::CHECKED_SIZE), Purpose::Check)
    }

    /// Those whose caches are not too large.
    fn buckets(&self, context: &Context, keys: u32) -> Vec<Bucket> {
        let sixteen_keys = AttentionWorkload::new(self.desc(16)).bytes();
        let in_a_gigabyte = sixteen_keys.map_or(0, |bytes| ((16 << 30) / bytes) as u32);
        let mut buckets = kv_buckets(keys.min(in_a_gigabyte.clamp(1 << 15, 1 << 20)));
        let fits = |keys: &u32| Inputs::admit(context, &self.desc(*keys), Purpose::Benchmark);
        for index in 1..buckets.len() {
            if let Err(error) = buckets[index].sizes.iter().try_for_each(fits) {
                log::warn!(
                    "{} keys and more are left out for {self}: {error}",
                    buckets[index].start
                );
                buckets.truncate(index);
                break;
            }
        }
        buckets
    }

    fn weight(&self, keys: u32) -> f64 {
        kv_buckets(keys).len() as f64
    }

    fn kind(config: &Config) -> u32 {
        config.kernel() as u32
    }

    fn near(&self, _: &Capabilities, config: &Config) -> Vec<Knobs> {
        moves::near(config, self)
    }

    fn far(&self, _: &Capabilities, config: &Config) -> Vec<Knobs> {
        moves::far(config, self)
    }

    fn spread(config: &Config) -> Option<Spread> {
        Some(Spread { workgroups: config.workgroups, threads: config.threads })
    }

    fn with_workgroups(config: &Config, workgroups: Option<u32>) -> Knobs {
        Knobs { workgroups, ..moves::kernel_of(config) }
    }
}

/// The KV buckets up to `most_keys`, with key counts half an octave apart, from end to end.
pub(super) fn kv_buckets(most_keys: u32) -> Vec<Bucket> {
    let bucket = |(index, start): (usize, u32)| {
        let first = start.max(64);
        let next = KV_BUCKET_STARTS.get(index + 1);
        let last = next.map_or(most_keys.max(2 * first), |next| next - 1);
        let steps =
            (0..).map(|step| (f64::from(first) * (f64::from(step) / 2.0).exp2()).round() as u32);
        Bucket { start, sizes: steps.take_while(|keys| *keys < last).chain([last]).collect() }
    };
    let starts = KV_BUCKET_STARTS.into_iter().take_while(|start| *start <= most_keys);
    starts.enumerate().map(bucket).collect()
}
