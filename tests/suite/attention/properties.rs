//! Seeded random problems, using every feature at once or none.

use fastrand::Rng;
use wgquant::half::f16;
use wgquant::{AttentionCase, AttentionDesc, Format, MaskDesc, Paging, Strides, Visibility};

use super::{check, check_on, for_each, run, sample};
use crate::support::{device, sweep};

fn random_strides(
    rng: &mut Rng,
    row_bytes: u64,
    step: u64,
    rows: u32,
    heads: u32,
) -> Option<Strides> {
    let padded = row_bytes + step * rng.u64(0..4);
    let layouts =
        [Strides::head_major(padded, rows + 1, heads), Strides::token_major(padded, rows, heads)];
    rng.choice([None, Some(layouts[0]), Some(layouts[1])]).unwrap()
}

fn random_desc(rng: &mut Rng) -> AttentionDesc {
    let [k_format, v_format] = [(); 2].map(|()| *rng.choice(Format::CACHE).unwrap());
    let mut size = |format: Format| {
        let most = rng.choice([96, 160, 576]).unwrap();
        rng.u32(1..=most).next_multiple_of(format.block_len().max(8))
    };
    let (dk, dv) = (size(k_format), size(v_format));
    let (kv_heads, group, sequences) = (rng.u32(1..4), rng.u32(1..10), rng.u32(1..4));
    let keys = 1 << rng.u32(1..10);
    let keys = rng.u32(keys / 2..=keys + 200);
    let view = dv <= dk && dv % k_format.block_len() == 0 && rng.bool();
    let mut desc = AttentionDesc {
        queries: rng.choice([1, 1, 2, 3, 5, 21]).unwrap(),
        sequences,
        dv,
        v_format: (!view).then_some(v_format),
        softcap: rng.choice([0.0, 0.0, 3.0]).unwrap(),
        visibility: rng
            .clone()
            .choice([Visibility::All, Visibility::Causal, Visibility::Window(rng.u32(1..300))])
            .unwrap(),
        sinks: rng.bool(),
        lengths: rng.bool(),
        log_sum_exp: rng.bool(),
        paging: (rng.u32(0..3) == 0)
            .then(|| Paging { page_len: 8 * rng.u32(1..6), pages: rng.u32(1..40) }),
        ..AttentionDesc::new(kv_heads * group, kv_heads, dk, keys, k_format)
    };
    if rng.bool() {
        let heads = rng.choice([1, group, desc.heads]).unwrap();
        let strides = random_strides(rng, 2 * u64::from(keys), 2, desc.queries, heads);
        desc.mask =
            Some(MaskDesc { heads, sequences: rng.choice([1, sequences]).unwrap(), strides });
        desc.max_bias = rng.choice([0.0, 8.0]).unwrap();
    }
    let slots = desc.paging.map_or(keys, |paging| paging.pages * paging.page_len);
    let mut cache_strides = |format: Format, len: u32| {
        let step = if format == Format::F32 { 4 } else { 2 };
        random_strides(rng, format.bytes_for(len.into()).unwrap(), step, slots, kv_heads)
    };
    desc.k_strides = cache_strides(k_format, dk);
    desc.v_strides = cache_strides(v_format, dv).filter(|_| !view);
    desc.q_strides = random_strides(rng, 4 * u64::from(dk), 4, desc.queries, desc.heads);
    desc
}

fn random_case(seed: u64) -> AttentionCase {
    let mut rng = Rng::with_seed(seed);
    let mut case = AttentionCase::sample(&random_desc(&mut rng), seed).unwrap();
    // Runs of hidden, plain and biased keys, some longer than a tile.
    let mut rest = &mut case.mask[..];
    while !rest.is_empty() {
        let longest = rng.choice([3, 400]).unwrap();
        let run = rest.split_off_mut(..rng.usize(1..=longest).min(rest.len())).unwrap();
        let kind = rng.usize(0..3);
        run.fill_with(|| [f16::NEG_INFINITY, f16::ZERO, f16::from_f32(-4.0 * rng.f32())][kind]);
    }
    case.lengths.fill_with(|| rng.u32(0..case.desc.keys + 9));
    let pool = case.desc.paging.map_or(0, |paging| paging.pages);
    case.pages.fill_with(|| rng.u32(0..=pool));
    case
}

#[test]
fn random_problems_match_the_reference() {
    for_each(sweep(8, 0..30), |seed| check(&random_case(seed)));
}

#[test]
fn random_problems_match_the_reference_in_pieces() {
    for_each(sweep(4, 100..112), |seed| check_on(device::cramped(), &random_case(seed), ""));
}

#[test]
fn one_key_past_a_power_of_two() {
    check(&sample(&AttentionDesc::new(4, 1, 128, 4097, Format::Q4_0)));
}

#[test]
fn the_same_input_gives_the_same_bits() {
    let mut case = sample(&AttentionDesc::new(32, 4, 128, 4097, Format::Q4_0));
    case.q.iter_mut().for_each(|q| *q *= 3.0);
    for context in device::tiers() {
        let first = run(context, &case, "");
        assert!((0..4).all(|_| run(context, &case, "") == first), "{context:?}");
    }
}
