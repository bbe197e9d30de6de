//! Ordinary data that is hard on the f16 operands of the matrix kernel.

use wgquant::half::f16;
use wgquant::{AttentionCase, AttentionDesc, Format, MaskDesc, cpu, sample::normal};

use super::{assert_close, plan, reference, sample};
use crate::support::device;

/// Requires the contract's bound of every case, on every tier. The cases share one descriptor.
#[track_caller]
fn check_all(knobs: &str, cases: &[(String, AttentionCase)]) {
    let desc = &cases[0].1.desc;
    let expected: Vec<_> = cases.iter().map(|(_, case)| reference(case)).collect();
    for context in device::tiers() {
        let plan = plan(context, desc, knobs);
        for ((name, case), expected) in cases.iter().zip(&expected) {
            let label = format!("{context:?}, {}, {name}, {knobs}", desc.k_format);
            let found = plan.run_blocking(&case.data()).unwrap();
            assert_close(&found, expected, desc.dv, &label);
        }
    }
}

/// One KV head of 64, in which each of the `sinks`, a key and its lead, has a V of zeros.
fn with_sinks(desc: &AttentionDesc, sinks: &[(usize, f32)]) -> (String, AttentionCase) {
    let mut case = sample(desc);
    let len = 64 * desc.keys as usize;
    let (mut k, mut v) = (normal(2, len, 1.0), normal(3, len, 1.0));
    // The first channel carries the leads, and the others give logits with a deviation of 1.
    case.q = normal(1, case.q.len(), 1.0);
    case.q.iter_mut().step_by(64).for_each(|q| *q = 64.0);
    k.iter_mut().step_by(64).for_each(|k| *k = 0.0);
    for &(key, lead) in sinks {
        k[64 * key..][..64].fill(0.0);
        k[64 * key] = lead / 8.0;
        v[64 * key..][..64].fill(0.0);
    }
    case.k = cpu::quantize(desc.k_format, &k).unwrap();
    case.v = cpu::quantize(desc.k_format, &v).unwrap();
    (format!("sinks {sinks:?}"), case)
}

#[test]
fn keys_far_behind_a_leader_without_values_still_count() {
    let leaders: [&[(usize, f32)]; 7] = [
        &[(0, 14.0)],
        &[(0, 18.0)],
        &[(511, 18.0)],
        &[(200, 25.0)],
        &[(0, 60.0)],
        &[(0, 20.0), (1, 21.0), (2, 19.0), (300, 20.0)],
        &[(0, 60.0), (70, 40.0), (140, 20.0)],
    ];
    for (format, heads) in [(Format::F16, 16), (Format::Q8_0, 2)] {
        let desc = AttentionDesc::new(heads, 1, 64, 512, format);
        let cases = leaders.map(|sinks| with_sinks(&desc, sinks));
        ["", "workgroups=1"].iter().for_each(|knobs| check_all(knobs, &cases));
    }
}

#[test]
fn equal_weights_far_behind_a_leader_do_not_all_round_the_same_way() {
    let mask = Some(MaskDesc::default());
    let desc = AttentionDesc { mask, ..AttentionDesc::new(2, 1, 64, 512, Format::F16) };
    let case = |lead: u8| {
        let mut case = sample(&desc);
        let mut v = vec![1.0; 64 * 512];
        v[..64].fill(0.0);
        case.v = cpu::quantize(Format::F16, &v).unwrap();
        case.q.fill(0.0);
        case.mask[0] = f16::from(lead);
        (format!("a lead of {lead}"), case)
    };
    check_all("workgroups=1", &Vec::from_iter((10..24).map(case)));
}

#[test]
fn a_leaders_faint_values_do_not_hide_the_keys_behind_it() {
    let mask = Some(MaskDesc::default());
    let desc = AttentionDesc { mask, ..AttentionDesc::new(2, 1, 64, 512, Format::F16) };
    let case = |name: String, lead: f32, leader: &[f32], mut v: Vec<f32>| {
        let mut case = sample(&desc);
        v[..64].copy_from_slice(leader);
        case.v = cpu::quantize(Format::F16, &v).unwrap();
        case.q.fill(0.0);
        case.mask[0] = f16::from_f32(lead);
        (format!("{name}, and a lead of {lead}"), case)
    };
    let mut cases = Vec::new();
    for lead in [19.0, 21.35, 22.0] {
        // The leader has a single value, or the others have one large channel.
        let mut spike = [0.0; 64];
        spike[3] = 1.8e-4;
        cases.push(case("one value".to_owned(), lead, &spike, vec![1.0; 64 * 512]));
        for channel in 16..24 {
            let mut v = normal(3, 64 * 512, 1.0);
            v[channel..].iter_mut().step_by(64).for_each(|value| *value += 1000.0);
            cases.push(case(format!("channel {channel}"), lead, &normal(4, 64, 5e-4), v));
        }
    }
    check_all("workgroups=1", &cases);
}

/// Logits of the given deviation, over keys whose `channels` all have `offset` added.
fn with_offset(
    desc: &AttentionDesc,
    seed: u64,
    deviation: f32,
    (channels, offset): (&[usize], f32),
) -> (String, AttentionCase) {
    let mut case = sample(desc);
    let len = (desc.kv_heads * desc.keys * desc.dk) as usize;
    let mut k = normal(seed, len, 1.0);
    for row in k.chunks_mut(desc.dk as usize) {
        channels.iter().for_each(|&channel| row[channel] += offset);
    }
    case.q = normal(seed + 100, case.q.len(), deviation);
    case.k = cpu::quantize(desc.k_format, &k).unwrap();
    if let Some(format) = desc.v_format {
        case.v = cpu::quantize(format, &normal(seed + 200, len, 1.0)).unwrap();
    }
    (format!("deviation {deviation}, offset {offset} in {} channels", channels.len()), case)
}

fn many_rows(format: Format) -> AttentionDesc {
    AttentionDesc { queries: 8, ..AttentionDesc::new(32, 2, 128, 512, format) }
}

#[test]
fn formats_with_an_offset_keep_the_bound_at_large_deviations() {
    for format in [Format::Q4_1, Format::Q5_1] {
        let case = |(seed, deviation)| with_offset(&many_rows(format), seed, deviation, (&[], 0.0));
        check_all("", &Vec::from_iter((1..).zip([3.0, 3.5, 3.9, 3.9]).map(case)));
    }
}

#[test]
fn an_offset_that_all_keys_share_costs_no_precision() {
    let every = Vec::from_iter(0..128);
    let offsets: [(f32, (&[usize], f32)); 7] = [
        (2.0, (&[5], 16.0)),
        (3.9, (&[5], 16.0)),
        (3.9, (&[5, 6, 69], 16.0)),
        (3.9, (&[100], 100.0)),
        (1.0, (&every, 16.0)),
        // These stay just under the limit from which the rounding of keys is made up for.
        (0.32, (&every, 16.0)),
        (1.3, (&[], 0.0)),
    ];
    let view = AttentionDesc { dv: 64, v_format: None, queries: 2, ..many_rows(Format::IQ4_NL) };
    for desc in [many_rows(Format::Q8_0), many_rows(Format::Q5_1), view] {
        let case = |(seed, (deviation, offset))| with_offset(&desc, seed, deviation, offset);
        check_all("", &Vec::from_iter((1..).zip(offsets).map(case)));
    }
}
