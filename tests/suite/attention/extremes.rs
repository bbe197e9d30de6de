//! Data at the edges of the numeric contract.

use wgquant::half::f16;
use wgquant::{AttentionCase, AttentionDesc, Format, MaskDesc, compare, cpu, sample::normal};

use super::{check, check_on, reference, run, sample};
use crate::support::{device, sweep};

const FORMATS: [Format; 4] = [Format::F16, Format::Q8_0, Format::Q4_1, Format::BF16];

/// A case whose Q, K and V are normal with these standard deviations.
fn scaled(format: Format, keys: u32, [q, k, v]: [f32; 3]) -> AttentionCase {
    let mut case =
        sample(&AttentionDesc { queries: 3, ..AttentionDesc::new(8, 2, 128, keys, format) });
    let cache =
        |seed, size| cpu::quantize(format, &normal(seed, 2 * 128 * keys as usize, size)).unwrap();
    (case.q, case.k, case.v) = (normal(1, case.q.len(), q), cache(2, k), cache(3, v));
    case
}

#[track_caller]
fn check_extreme(case: &AttentionCase) {
    let expected = reference(case).values;
    for context in device::tiers() {
        let comparison = compare(&run(context, case, "").values, &expected, 128).unwrap();
        assert!(comparison.nmse <= 5e-4, "{context:?} {:?}: {comparison}", case.desc);
    }
}

#[test]
fn logits_with_a_deviation_of_four_are_ordinary() {
    for format in FORMATS {
        let case = scaled(format, 2500, [4.0, 1.0, 1.0]);
        check(&case);
        // One long walk, in which the reference is raised again and again.
        device::tiers().iter().for_each(|context| check_on(context, &case, "workgroups=1"));
    }
}

#[test]
fn tiny_values_are_ordinary() {
    for format in FORMATS {
        check(&scaled(format, 300, [2e4, 1e-4, 1e-5]));
    }
}

#[test]
fn logits_in_the_hundreds() {
    for format in FORMATS {
        check_extreme(&scaled(format, 300, [30.0, 5.0, 1.0]));
    }
}

#[test]
fn queries_and_dot_products_beyond_f16() {
    for format in FORMATS {
        check_extreme(&scaled(format, 300, [1e5, 1e-4, 1.0]));
        let mut case = scaled(format, 300, [1e7, 1e3, 1.0]);
        case.desc.scale = Some(1e-10);
        check_extreme(&case);
    }
}

#[test]
fn one_query_channel_dwarfs_the_rest() {
    for format in FORMATS {
        let mut case = scaled(format, 300, [2.0, 1.0, 1.0]);
        case.q.iter_mut().skip(5).step_by(128).for_each(|q| *q = 1000.3);
        check_extreme(&case);
    }
    // Against a channel of zeros, which these formats keep, the other channels decide everything.
    for format in sweep(2, [Format::Q4_0, Format::Q8_0]) {
        let mut case = scaled(format, 300, [2.0, 1.0, 1.0]);
        let mut k = normal(2, 2 * 128 * 300, 1.0);
        k.iter_mut().skip(5).step_by(128).for_each(|k| *k = 0.0);
        case.k = cpu::quantize(format, &k).unwrap();
        case.q.iter_mut().skip(5).step_by(128).for_each(|q| *q *= 1e7);
        device::tiers().iter().for_each(|context| check_on(context, &case, "kernel=vec"));
    }
}

#[test]
fn caches_beyond_f16() {
    for format in [Format::BF16, Format::F32] {
        check_extreme(&scaled(format, 300, [1e-10, 1e10, 1e20]));
    }
    for format in [Format::Q8_0, Format::Q4_0, Format::IQ4_NL] {
        for sizes in [[2e-5, 1e5, 1.0], [2.0, 1.0, 1e5], [2e-5, 1e5, 1e5]] {
            check_extreme(&scaled(format, 300, sizes));
        }
    }
}

#[test]
fn values_near_the_top_of_f32_do_not_overflow_their_sums() {
    for format in [Format::BF16, Format::F32] {
        let mut case = scaled(format, 2000, [2.0, 1.0, 1e37]);
        check(&case);
        case.v = cpu::quantize(format, &vec![3e38; 2 * 128 * 2000]).unwrap();
        check(&case);
        device::tiers().iter().for_each(|context| check_on(context, &case, "workgroups=1"));
    }
}

#[test]
fn sums_are_not_held_in_f16() {
    let mut case = scaled(Format::F16, 64, [0.0, 1.0, 1.0]);
    case.v = cpu::quantize(Format::F16, &vec![60_000.0; case.v.len() / 2]).unwrap();
    check(&case);
    case.q.fill(32.0);
    case.k = cpu::quantize(Format::F16, &vec![32.0; case.k.len() / 2]).unwrap();
    check(&case);
}

#[test]
fn softcap_neither_overflows_nor_blurs_small_logits() {
    let mut case = scaled(Format::F16, 64, [2500.0, 1.0, 1.0]);
    case.desc.softcap = 50.0;
    check_extreme(&case);
    let mut case = scaled(Format::F16, 64, [2.0, 1.0, 1.0]);
    case.desc.softcap = 1e6;
    check(&case);
}

#[test]
fn the_lowest_finite_mask_value_is_a_bias() {
    let desc = AttentionDesc {
        mask: Some(MaskDesc::default()),
        ..AttentionDesc::new(4, 1, 128, 300, Format::F16)
    };
    let mut case = sample(&desc);
    case.mask.fill(f16::MIN);
    check_extreme(&case);
}
