//! The Apple table within Apple's limits.

use std::collections::HashSet;

use naga::valid::Capabilities as Allowed;
use wgquant::tuning::{self, AppleGpu, AppleSku, Config, Knobs, Origin, Shape};
use wgquant::{Attention, AttentionDesc, Capabilities, Format};

use super::{module, workgroup_bytes};
use crate::support::targets;

#[track_caller]
fn assert_fits(device: &Capabilities, desc: &AttentionDesc, config: &Config) {
    let name = format!("{config} for {desc:?}");
    let wgsl = Attention::wgsl(device, desc, config).unwrap();
    let used = workgroup_bytes(&module(&name, &wgsl, Allowed::all()).0);
    let limit = device.limits.max_compute_workgroup_storage_size;
    assert!(used <= limit, "{name} takes {used} bytes of {limit}");
}

#[test]
fn every_pick_of_the_table_fits_apples_limits_or_reports_its_fallback() {
    let unlisted = AppleGpu { sku: AppleSku::Generic, family: 9 };
    let gpus: Vec<_> =
        AppleSku::ALL[1..].iter().map(|sku| (*sku).into()).chain([unlisted]).collect();
    let browsers = [None, Some(4), Some(32)].map(targets::browser);
    for mut device in [targets::mac()].into_iter().chain(browsers) {
        let mut largest = HashSet::new();
        for (&gpu, shape) in
            gpus.iter().flat_map(|gpu| Shape::grid().into_iter().map(move |s| (gpu, s)))
        {
            device.apple = gpu;
            let Shape { k_format, v_format, dk, dv, queries, .. } = shape;
            for (keys, kv_heads) in
                tuning::KV_BUCKET_STARTS.into_iter().flat_map(|k| [(k, 2), (k, 32)])
            {
                let desc = AttentionDesc {
                    dv,
                    v_format,
                    queries,
                    ..AttentionDesc::new(32, kv_heads, dk, 1 << 15, k_format)
                };
                let choice = Attention::choose(&device, &desc, keys, &Knobs::default())
                    .unwrap_or_else(|error| panic!("{gpu:?} {shape} {keys}: {error}"));
                let (pick, config) =
                    (tuning::pick(gpu, k_format, dk, dv, keys, queries), choice.config);
                // A short cache always gets the baseline.
                let baseline = tuning::pick(gpu, k_format, dk, dv, 0, queries);
                let runs = if choice.fell_back { baseline } else { pick };
                assert_eq!(choice.origin, Origin::Table(pick.rule));
                let Config::Vec(vec) = config else { panic!("{choice}") };
                assert_eq!((config.q, vec.ne), (runs.q, runs.ne), "{gpu:?} {shape} {keys}");
                assert_eq!(
                    choice.to_string().contains("over the device's limits"),
                    choice.fell_back
                );
                if (dk, kv_heads, k_format) == (576, 2, Format::F16) && largest.insert(config) {
                    assert_fits(&device, &desc, &config);
                }
            }
        }
        assert!(largest.len() > 1);
    }
}
