//! The planner's count of workgroup memory, and the Apple table within Apple's limits.

use std::collections::HashSet;

use naga::valid::Capabilities as Allowed;
use wgquant::tuning::{self, AppleGpu, AppleSku, Config, Kernel, Knobs, Origin, Shape};
use wgquant::{Attention, AttentionDesc, Capabilities, Error, Format, MaskDesc, Paging};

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
                let runs = if choice.fell_back { tuning::baseline(dk, dv) } else { pick };
                assert_eq!((choice.origin, config.kernel), (Origin::Table(pick.rule), Kernel::Vec));
                assert_eq!((config.q, config.ne), (runs.q, runs.ne), "{gpu:?} {shape} {keys}");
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

#[test]
fn the_planner_never_counts_less_workgroup_memory_than_a_shader_has() {
    let mut rng = fastrand::Rng::with_seed(11);
    let devices = [targets::mac(), targets::nvidia(), targets::windows(), targets::browser(None)];
    let mut checked = [0; 2];
    while checked.iter().any(|count| *count < 60) {
        let mut device = rng.choice(&devices).unwrap().clone();
        let (dk, dv) = rng.choice(tuning::HEAD_PAIRS).unwrap();
        let desc = AttentionDesc {
            dv,
            queries: rng.u32(1..9),
            v_format: rng.choice(Format::CACHE).copied().filter(|_| rng.u32(..4) > 0),
            mask: rng.bool().then(MaskDesc::default),
            paging: rng.bool().then_some(Paging { page_len: 16, pages: 300 }),
            ..AttentionDesc::new(rng.u32(1..17), 1, dk, 4096, *rng.choice(Format::CACHE).unwrap())
        };
        let kernel = rng.choice([Kernel::Vec, Kernel::Matrix]).unwrap();
        let mut power = |exponents| Some(1 << rng.u32(exponents)).filter(|_| rng.bool());
        let [q, heads, ne, value_ne, threads, tile] =
            [0..3, 0..5, 0..6, 0..6, 5..11, 3..11].map(&mut power);
        let knobs = Knobs {
            kernel: Some(kernel),
            q,
            heads,
            ne,
            value_ne,
            threads,
            tile,
            ..Knobs::default()
        };
        let Ok(choice) = Attention::choose(&device, &desc, 4096, &knobs) else { continue };
        if checked[kernel as usize] == 60 {
            continue;
        }
        assert_fits(&device, &desc, &choice.config);
        // The refusal of a device with no memory tells the least that the planner would accept.
        device.limits.max_compute_workgroup_storage_size = 0;
        let refusal = Attention::choose(&device, &desc, 4096, &choice.config.into());
        let Err(Error::DeviceLimit { needed, .. }) = refusal else { panic!("{refusal:?}") };
        device.limits.max_compute_workgroup_storage_size = needed as u32;
        assert_fits(&device, &desc, &choice.config);
        checked[kernel as usize] += 1;
    }
}
