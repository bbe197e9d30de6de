//! Appending, attending and truncating.

use wgquant::Visibility::{Causal, Window};
use wgquant::tuning::{self, AppleSku};
use wgquant::{Format, KvCache, KvCacheDesc, LayerBuffers, Options, cpu, sample};

use super::rig::Rig;
use super::{devices, small};
use crate::support::device;

#[test]
fn two_thousand_steps_each_match_the_reference() {
    for context in devices() {
        let mut rig = Rig::new(context, &small(2000), &[Causal]);
        (0..2000).for_each(|_| rig.step(&[0], 1).unwrap());
    }
}

#[test]
fn steps_share_a_submit() {
    for context in device::all_tiers().iter().chain([device::cramped()]) {
        let mut rig = Rig::new(context, &small(2000), &[Causal, Causal]);
        for count in [3, 300, 1] {
            rig.steps(&[0], 1, count).unwrap();
        }
    }
}

#[test]
fn sequences_grow_and_shrink_apart_with_every_feature() {
    let desc = KvCacheDesc {
        dk: 64,
        v_format: Some(Format::Q5_1),
        sequences: 3,
        step_sizes: vec![5, 1],
        scale: Some(0.2),
        softcap: 5.0,
        sinks: true,
        log_sum_exp: true,
        ..small(1001)
    };
    for context in devices() {
        let mut rig = Rig::new(context, &desc, &[Causal, Window(7)]);
        rig.step(&[0, 1, 2], 5).unwrap();
        rig.steps(&[2], 5, 199).unwrap();
        rig.step(&[2, 0], 1).unwrap();
        rig.step(&[], 1).unwrap();
        rig.truncate(2, 333);
        rig.truncate(1, 0);
        rig.truncate(0, 500);
        assert_eq!(rig.cache.lengths(), [6, 0, 333]);
        rig.step(&[1], 1).unwrap();
        rig.step(&[0, 1, 2], 5).unwrap();
    }
}

#[test]
fn k_alone_serves_as_v_past_one_buffer() {
    let desc = KvCacheDesc {
        dv: 64,
        v_format: None,
        step_sizes: vec![200],
        ..KvCacheDesc::new(2, 1, 96, 1600, Format::F16)
    };
    for context in devices() {
        let mut rig = Rig::new(context, &desc, &[Causal]);
        (0..8).for_each(|_| rig.step(&[0], 200).unwrap());
    }
}

#[test]
fn every_format_is_stored_as_the_cpu_quantizes_it() {
    let context = device::best();
    for &format in Format::CACHE {
        let desc = KvCacheDesc { step_sizes: vec![3], ..KvCacheDesc::new(1, 1, 32, 8, format) };
        let [q, k, v, out] = [1, 2, 3, 4].map(|seed| {
            cpu::dequantize(format, &cpu::quantize(format, &sample::normal(seed, 96, 1.0)).unwrap())
                .unwrap()
        });
        let upload = |values: &[f32]| context.upload(values, 128).unwrap();
        let mut cache = KvCache::new(context, &desc).unwrap();
        let buffers = LayerBuffers::new(upload(&q), upload(&k), upload(&v), upload(&out));
        let layer = cache.add_layer(&buffers).unwrap();
        context
            .run_blocking(|pass| (0..2).try_for_each(|_| cache.step(pass, 3)?.append(pass, &layer)))
            .unwrap();
        for (stored, new) in [(layer.keys(), k), (layer.values(), v)] {
            let expected = cpu::quantize(format, &[&new[..], &new, &[0.0; 64]].concat()).unwrap();
            let found = context.download_blocking(stored).unwrap();
            assert_eq!(
                cpu::dequantize(format, &found),
                cpu::dequantize(format, &expected),
                "{format}"
            );
        }
    }
}

#[test]
fn the_configuration_follows_the_table_as_the_cache_grows() {
    let context = device::open(&Options { sku: Some(AppleSku::M2Ultra), ..Options::default() });
    let desc =
        KvCacheDesc { step_sizes: vec![2], ..KvCacheDesc::new(1, 1, 64, 1200, Format::Q4_0) };
    let mut rig = Rig::new(&context, &desc, &[Causal]);
    let mut picks = Vec::new();
    for steps in [511, 1] {
        rig.steps(&[0], 2, steps).unwrap();
        let keys = rig.cache.lengths()[0];
        let pick = tuning::pick(AppleSku::M2Ultra.into(), Format::Q4_0, 64, 64, keys, 2);
        let config = rig.cache.choice(2, keys).unwrap().config;
        assert_eq!((config.q, tuning::Knobs::from(config).ne), (pick.q, Some(pick.ne)));
        picks.push((keys, config.q));
    }
    assert_eq!(picks, [(1022, 1), (1024, 2)]);
}
