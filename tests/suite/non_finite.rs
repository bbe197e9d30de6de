//! A NaN or an infinity in any input reaches the output, on every tier.

use wgquant::tuning::Knobs;
use wgquant::{
    Attention, AttentionCase, AttentionDesc, AttentionOutput, Format, MatvecDesc, PlanOptions,
    compare, cpu, sample,
};

use crate::support::device;
use crate::support::matvec::plans;

/// NaNs of both signs, one with only its lowest bit set, and the infinities.
const FAULTS: [f32; 5] = [
    f32::from_bits(0x7fc0_0000),
    f32::from_bits(0xffff_ffff),
    f32::from_bits(0x7f80_0001),
    f32::INFINITY,
    f32::NEG_INFINITY,
];

fn none_finite(values: &[f32]) -> bool {
    !values.iter().any(|value| value.is_finite())
}

#[test]
fn a_fault_in_a_vector_reaches_all_its_products_and_no_others() {
    for format in [Format::Q4_0, Format::Q4_K, Format::IQ4_NL, Format::F16] {
        let weights = sample::blocks(format, 1, 8 * 512).unwrap();
        let desc = MatvecDesc { vectors: 2, ..MatvecDesc::new(format, 8, 512) };
        let plans = Vec::from_iter(device::tiers().iter().flat_map(|context| plans(context, desc)));
        for (plan, fault) in plans.iter().flat_map(|plan| FAULTS.map(|fault| (plan, fault))) {
            let mut x = sample::normal(2, 2 * 512, 1.0);
            x[5] = fault;
            let found = plan.run_blocking(&weights, &x).unwrap();
            assert!(none_finite(&found[..8]), "{plan:?}, {fault}: {found:?}");
            let expected = cpu::matvec(format, &weights, 8, 512, &x[512..]).unwrap();
            assert!(compare(&found[8..], &expected, 8).unwrap().within(1e-5));
        }
    }
}

#[test]
fn a_fault_in_a_scale_reaches_its_row_of_a_product_and_of_a_decoded_tensor() {
    for (format, scale) in [0x7e00u16, 0xffff, 0x7c00].map(|scale| (Format::Q4_0, scale)) {
        let mut weights = sample::blocks(format, 1, 8 * 512).unwrap();
        weights[..2].copy_from_slice(&scale.to_le_bytes());
        for context in device::tiers() {
            // One vector and several take different paths.
            for vectors in [1, 2] {
                let x = sample::normal(2, vectors as usize * 512, 1.0);
                for plan in
                    plans(context, MatvecDesc { vectors, ..MatvecDesc::new(format, 8, 512) })
                {
                    let found = plan.run_blocking(&weights, &x).unwrap();
                    let faulty =
                        Vec::from_iter((0..found.len()).filter(|row| !found[*row].is_finite()));
                    assert_eq!(faulty, [0, 8][..vectors as usize], "{plan:?}, {scale:x}");
                }
            }
            let decoded = context.dequantize_blocking::<half::bf16>(format, &weights).unwrap();
            assert!(!decoded[..32].iter().any(|value| value.is_finite()), "{context:?}, {scale:x}");
        }
    }
}

#[test]
fn quantizing_keeps_a_fault_wherever_it_is_in_its_block() {
    let mut values = sample::normal(1, 32 * 32 * FAULTS.len(), 1.0);
    let places = Vec::from_iter((0..32 * FAULTS.len()).map(|block| 32 * block + block % 32));
    places.iter().for_each(|&place| values[place] = FAULTS[place / 1024]);
    for &format in Format::CACHE {
        let expected = cpu::quantize(format, &values).unwrap();
        let found = device::best().quantize_blocking(format, &values).unwrap();
        assert!(!format.is_quantized() || found == expected, "{format}");
        for bytes in [expected, found] {
            let decoded = cpu::dequantize(format, &bytes).unwrap();
            assert!(places.iter().all(|&place| !decoded[place].is_finite()), "{format}");
        }
    }
}

/// The operands that [`with_fault`] can spoil.
const OPERANDS: [&str; 4] = ["Q", "K", "V", "a sink"];

/// Two heads, each with a KV head of its own. The first has `fault` in column 5 of `operand`.
fn with_fault(desc: &AttentionDesc, operand: &str, fault: f32) -> AttentionCase {
    let mut case = AttentionCase::sample(desc, 1).unwrap();
    let spoil = |cache: &mut Vec<u8>| {
        let mut row = sample::normal(2, 64, 1.0);
        row[5] = fault;
        let row = cpu::quantize(desc.k_format, &row).unwrap();
        cache[200 * row.len()..][..row.len()].copy_from_slice(&row);
    };
    match operand {
        "Q" => case.q[5] = fault,
        "K" => spoil(&mut case.k),
        "V" => spoil(&mut case.v),
        // A sink of minus infinity is no sink.
        _ => case.sinks[0] = if fault < 0.0 { -fault } else { fault },
    }
    case
}

#[test]
fn a_fault_that_attention_reads_reaches_its_row_and_no_other_kv_head() {
    for (format, softcap) in [(Format::F16, 30.0), (Format::Q4_1, 0.0)] {
        let plain = AttentionDesc::new(2, 2, 64, 600, format);
        let desc = AttentionDesc { softcap, sinks: true, log_sum_exp: true, ..plain };
        // One split, and several that must be merged.
        for (context, workgroups) in device::tiers().iter().flat_map(|c| [(c, 1), (c, 8)]) {
            let knobs = Knobs { workgroups: Some(workgroups), ..Knobs::default() };
            let options = PlanOptions { knobs, min_keys: desc.keys };
            let plan = Attention::plan_with(context, &desc, &options).unwrap();
            for (operand, fault) in OPERANDS.iter().flat_map(|o| FAULTS.map(|fault| (*o, fault))) {
                let case = with_fault(&desc, operand, fault);
                let label = format!("{context:?}, {format}, {workgroups}: {fault} in {operand}");
                let expected = cpu::attention(&desc, &case.data()).unwrap();
                for found in [&plan.run_blocking(&case.data()).unwrap(), &expected] {
                    let spoilt = if operand == "V" { 5..6 } else { 0..64 };
                    assert!(none_finite(&found.values[spoilt]), "{label}");
                    assert!(operand == "V" || !found.log_sum_exp[0].is_finite(), "{label}");
                    let other = compare(&found.values[64..], &expected.values[64..], 64).unwrap();
                    assert!(other.within(1e-5), "{label}: {other}");
                }
            }
        }
    }
}

#[test]
fn a_merge_keeps_a_fault_in_a_log_sum_exp() {
    let sound = AttentionOutput { values: vec![1.0; 8], log_sum_exp: vec![0.0] };
    for fault in &FAULTS[..4] {
        let faulty = AttentionOutput { log_sum_exp: vec![*fault], ..sound.clone() };
        let found = device::best().merge_blocking(&sound, &faulty, &[]).unwrap();
        assert!(none_finite(&found.values) && none_finite(&found.log_sum_exp), "{fault}");
    }
}
