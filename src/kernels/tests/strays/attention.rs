//! Attention and merging, on ordinary data and then with garbage in each buffer.

use std::collections::BTreeMap;

use super::super::coverage::sweep;
use super::{
    Watched, assert_within, cramped, hostile, mac, native, pose_as_mac, random_bytes, random_floats,
};
use crate::apple::{AppleSku, HEAD_PAIRS, pick};
use crate::ops::attention::Knobs;
use crate::{
    Attention, AttentionCase, AttentionDesc, AttentionOutput, Format, KvCache, KvCacheDesc,
    LayerBuffers, MaskDesc, Paging, PlanOptions, Strides, Visibility,
};

fn assert_attends_within(watched: &Watched, desc: &AttentionDesc, knobs: &str) {
    let options = PlanOptions { knobs: knobs.parse::<Knobs>().unwrap(), min_keys: desc.keys };
    assert_within(watched, &format!("{desc:?} {knobs}"), |context| {
        let plan = Attention::plan_with(context, desc, &options).unwrap();
        let run = |case: &AttentionCase| {
            let bound = plan.bind(&plan.upload(&case.data()).unwrap()).unwrap();
            let counts = [desc.keys, 1, 0];
            let record = |pass: &mut wgpu::ComputePass<'_>| {
                counts.into_iter().try_for_each(|keys| bound.record(pass, keys))
            };
            context.run_blocking(record).unwrap();
        };
        let mut case = AttentionCase::sample(desc, 1).unwrap();
        run(&case);
        // Where there is a table, each number gets a turn at its start.
        for turn in 0..if desc.lengths || desc.paging.is_some() { 8 } else { 0 } {
            let pool = desc.paging.map_or(1, |paging| paging.pages);
            for (table, limit) in [(&mut case.pages, pool), (&mut case.lengths, desc.keys)] {
                let garbage = hostile(limit).into_iter().cycle().skip(3 * turn);
                *table = garbage.take(table.len()).collect();
            }
            run(&case);
        }
        case.lengths.fill(desc.keys);
        case.mask = bytemuck::pod_collect_to_vec(&random_bytes(2, 2 * case.mask.len()));
        case.v = random_bytes(3, case.v.len());
        run(&case);
        case.k = random_bytes(4, case.k.len());
        case.q = random_floats(5, case.q.len());
        case.sinks = random_floats(6, case.sinks.len());
        run(&case);
    });
}

/// Each option and the odd shapes, with their knobs.
fn features() -> Vec<(AttentionDesc, &'static str)> {
    let plain = |format| AttentionDesc::new(2, 1, 64, 301, format);
    let mask = |heads| Some(MaskDesc { heads, ..MaskDesc::default() });
    let ragged = |format| AttentionDesc {
        sequences: 3,
        lengths: true,
        queries: 3,
        visibility: Visibility::Causal,
        ..plain(format)
    };
    let paging = Some(Paging { page_len: 24, pages: 13 });
    vec![
        (AttentionDesc { paging, sinks: true, mask: mask(1), ..ragged(Format::Q8_0) }, ""),
        // Runs of Q5_0 may end before their last line, and more splits than tiles start past the keys.
        (
            AttentionDesc { mask: mask(2), max_bias: 8.0, dk: 128, ..plain(Format::Q5_0) },
            "workgroups=16",
        ),
        (
            AttentionDesc {
                k_strides: Some(Strides::token_major(130, 301, 1)),
                ..plain(Format::F16)
            },
            "",
        ),
        (
            AttentionDesc {
                visibility: Visibility::Window(37),
                sinks: true,
                log_sum_exp: true,
                softcap: 30.0,
                ..ragged(Format::Q4_0)
            },
            "",
        ),
        (
            AttentionDesc { paging, queries: 9, ..AttentionDesc::new(7, 1, 40, 301, Format::BF16) },
            "",
        ),
        (
            AttentionDesc {
                dv: 512,
                v_format: None,
                ..AttentionDesc::new(5, 1, 576, 101, Format::Q4_1)
            },
            "",
        ),
    ]
}

#[test]
fn each_feature_of_attention_stays_in_range() {
    let devices = [mac(), native(), cramped()];
    let cases =
        features().into_iter().flat_map(|case| [0, 1, 2].map(|device| (case.clone(), device)));
    for ((desc, knobs), device) in sweep(7, cases) {
        assert_attends_within(&devices[device], &desc, knobs);
    }
}

#[test]
fn attention_in_each_format_stays_in_range() {
    let devices = [mac(), native()];
    let on_mac = Format::CACHE.iter().map(|&format| (format, 0));
    // The matrix kernel is slow to compile, and has had the formats of `features`.
    let is_new = |format: &&Format| features().iter().all(|(desc, _)| desc.k_format != **format);
    let cases = on_mac.chain(Format::CACHE.iter().filter(is_new).map(|&format| (format, 1)));
    for (format, device) in sweep(12, cases) {
        assert_attends_within(&devices[device], &AttentionDesc::new(6, 2, 96, 301, format), "");
    }
}

#[test]
#[ignore = "it needs cooperative matrices; .ci/run runs it on a driver that has them"]
fn the_kernel_that_is_not_the_default_stays_in_range() {
    let (mac, native) = (mac(), native());
    for (desc, _) in sweep(2, &features()[..2]) {
        assert_attends_within(&mac, desc, "kernel=matrix");
        assert_attends_within(&native, desc, "kernel=vec");
    }
}

#[test]
fn picks_of_the_apple_table_stay_in_range() {
    let keys = 1025;
    // The first call to get each pair of head sizes, and the first to get each Q and NE.
    let mut calls = BTreeMap::new();
    for (&sku, format) in
        AppleSku::ALL.iter().flat_map(|sku| [(sku, Format::Q4_0), (sku, Format::F16)])
    {
        for ((dk, dv), queries) in HEAD_PAIRS.into_iter().flat_map(|pair| [(pair, 1), (pair, 5)]) {
            let found = pick(sku.into(), format, dk, dv, keys, queries);
            let desc = AttentionDesc { dv, queries, ..AttentionDesc::new(2, 1, dk, keys, format) };
            let key = if queries == 1 { (dk, dv) } else { (found.q, found.ne) };
            calls.entry(key).or_insert((sku, desc));
        }
    }
    let mut watched = mac();
    for (sku, desc) in sweep(100, calls.into_values()) {
        pose_as_mac(&mut watched, sku);
        assert_attends_within(&watched, &desc, "");
    }
}

#[test]
fn merging_a_pair_stays_in_range() {
    let part = |seed| AttentionOutput {
        values: random_floats(seed, 303 * 20),
        log_sum_exp: random_floats(seed, 303),
    };
    assert_within(&cramped(), "a merge", |context| {
        context.merge_blocking(&part(1), &part(2), &random_floats(3, 3)).unwrap();
    });
}

#[test]
fn a_cache_stays_in_range_when_steps_run_in_any_order() {
    let paging = Some(Paging { page_len: 8, pages: 9 });
    let desc = KvCacheDesc {
        sequences: 2,
        step_sizes: vec![5],
        paging,
        ..KvCacheDesc::new(2, 1, 32, 30, Format::Q8_0)
    };
    assert_within(&mac(), "a cache", |context| {
        let [q, k, v, out] = [2, 1, 1, 2].map(|heads| context.allocate(heads * 1280, 128).unwrap());
        let mut cache = KvCache::new(context, &desc).unwrap();
        let layer = cache.add_layer(&LayerBuffers::new(q, k, v, out)).unwrap();
        let [a, b, c, d, e, f] = [(); 6].map(|()| {
            let mut encoder = context.device().create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            cache.fork(0, 1).unwrap();
            let step = cache.step(&mut pass, 5).unwrap();
            step.append(&mut pass, &layer).unwrap();
            step.attend(&mut pass, &layer).unwrap();
            drop(pass);
            encoder.finish()
        });
        context.queue().submit([a, b, c, e, d, f]);
    });
}
