//! Hidden keys have no effect, whatever they hold, and rows without keys are zeros.

use wgquant::half::f16;
use wgquant::{AttentionCase, AttentionDesc, Format, MaskDesc, Paging, Visibility, cpu};

use super::{assert_close, check, check_on, reference, run, sample};
use crate::support::{device, sweep};

fn masked(desc: AttentionDesc) -> AttentionCase {
    sample(&AttentionDesc { mask: Some(MaskDesc::default()), ..desc })
}

/// Requires the same right result whether the `hidden` slots of a single KV head hold zeros or NaN.
#[track_caller]
fn check_absent(mut case: AttentionCase, hidden: impl Fn(usize) -> bool) {
    let row_bytes = case.desc.k_format.bytes_for(case.desc.dk.into()).unwrap() as usize;
    for context in device::tiers() {
        let [zeros, garbage] = [0, 0xFF].map(|byte| {
            for cache in [&mut case.k, &mut case.v] {
                cache
                    .chunks_mut(row_bytes)
                    .enumerate()
                    .filter(|(slot, _)| hidden(*slot))
                    .for_each(|(_, row)| row.fill(byte));
            }
            run(context, &case, "")
        });
        assert_eq!(zeros, garbage, "{context:?} {:?}", case.desc);
        assert_close(
            &garbage,
            &reference(&case),
            case.desc.dv,
            &format!("{context:?} {:?}", case.desc),
        );
    }
}

#[test]
fn masked_keys_may_hold_nan_in_every_format() {
    for format in sweep(4, Format::CACHE) {
        let hidden = |key| key >= 33 || key == 0 || key == 17;
        let mut case = masked(AttentionDesc::new(2, 1, 64, 128, *format));
        (0..128).filter(|key| hidden(*key)).for_each(|key| case.mask[key] = f16::NEG_INFINITY);
        check_absent(case, hidden);
    }
}

#[test]
fn keys_outside_the_window_or_the_length_may_hold_nan() {
    for v_format in [Some(Format::F16), None] {
        let desc = AttentionDesc::new(2, 1, 64, 700, Format::F16);
        let mut case = sample(&AttentionDesc {
            queries: 3,
            lengths: true,
            visibility: Visibility::Window(100),
            v_format,
            ..desc
        });
        case.lengths = vec![533];
        check_absent(case, |key| !(533 - 102..533).contains(&key));
    }
}

#[test]
fn unused_pages_may_hold_nan_and_absent_ones_are_hidden() {
    let paging = Some(Paging { page_len: 24, pages: 9 });
    let mut case =
        sample(&AttentionDesc { paging, ..AttentionDesc::new(2, 1, 64, 130, Format::Q8_0) });
    case.pages = vec![7, 9, 2, u32::MAX, 3, 5];
    check_absent(case, |slot| ![7, 2, 3].contains(&(slot / 24)) && !(120..130).contains(&slot));
}

#[test]
fn a_fully_masked_row_is_zeros_beside_a_visible_one() {
    for sinks in [false, true] {
        let mut case = masked(AttentionDesc {
            queries: 2,
            sinks,
            log_sum_exp: true,
            ..AttentionDesc::new(2, 1, 64, 900, Format::F16)
        });
        case.mask[..900].fill(f16::NEG_INFINITY);
        assert!(reference(&case).values[..128].iter().all(|value| *value == 0.0));
        check(&case);
        case.mask.fill(f16::NEG_INFINITY);
        check(&case);
    }
}

#[test]
fn the_one_visible_key_of_many_gives_its_own_values() {
    let mut case = masked(AttentionDesc::new(1, 1, 64, 4096, Format::F16));
    case.mask[..4095].fill(f16::NEG_INFINITY);
    let last_row = cpu::dequantize(Format::F16, &case.v[4095 * 128..]).unwrap();
    assert_eq!(reference(&case).values, last_row);
    check(&case);
}

#[test]
fn a_sink_counts_once_however_the_keys_are_split() {
    let mut case =
        masked(AttentionDesc { sinks: true, ..AttentionDesc::new(1, 1, 64, 4096, Format::F16) });
    case.mask[..4095].fill(f16::NEG_INFINITY);
    case.q.fill(0.0);
    case.sinks.fill(0.0);
    case.v = cpu::quantize(Format::F16, &vec![1.0; 64 * 4096]).unwrap();
    assert_eq!(reference(&case).values, [0.5; 64]);
    for context in device::tiers() {
        for splits in [1, 2, 3, 7, 16, 64] {
            check_on(context, &case, &format!("workgroups={splits}"));
        }
    }
}
