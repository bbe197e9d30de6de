//! The fused matrix-vector product.

use fastrand::Rng;
use wgquant::gguf::Model;
use wgquant::tuning::MatvecKnobs;
use wgquant::{
    Context, Error, Format, Matvec, MatvecBuffers, MatvecDesc, MatvecOptions, compare, cpu, sample,
};

use crate::support::fenced::Fenced;
use crate::support::gguf::bytes;
use crate::support::matvec::plans;
use crate::support::{device, sweep};

const TOLERANCE: f64 = 1e-5;

/// Multiplies with each kernel, and gives their outputs once those have matched the reference.
fn check(context: &Context, desc: MatvecDesc, weights: &[u8], x: &[f32]) -> Vec<u8> {
    plans(context, desc).flat_map(|plan| check_plan(context, &plan, desc, weights, x)).collect()
}

/// Multiplies between fences.
fn check_plan(
    context: &Context,
    plan: &Matvec,
    desc: MatvecDesc,
    weights: &[u8],
    x: &[f32],
) -> Vec<u8> {
    let mut expected = cpu::matvec(desc.format, weights, desc.rows, desc.columns, x).unwrap();
    let output = if desc.accumulate {
        let before = sample::normal(9, expected.len(), 30.0);
        expected.iter_mut().zip(&before).for_each(|(sum, before)| *sum += before);
        Fenced::new(context, &before, 4)
    } else {
        Fenced::blank(context, 4 * expected.len(), 4)
    };
    let bound = plan.bind(MatvecBuffers {
        weights: Fenced::new(context, weights, weights.len() / desc.rows as usize).region,
        x: Fenced::new(context, x, 4 * desc.columns as usize).region,
        output: output.region.clone(),
    });
    context.run_blocking(|pass| bound.map(|bound| bound.record(pass))).unwrap();
    let bytes = output.read();
    let found = cpu::dequantize(Format::F32, &bytes).unwrap();
    let comparison = compare(&found, &expected, desc.rows as usize).unwrap();
    assert!(comparison.within(TOLERANCE), "{context:?}, {desc:?}, {}: {comparison}", plan.choice());
    bytes
}

fn random_operands(desc: &MatvecDesc) -> (Vec<u8>, Vec<f32>) {
    let elements = u64::from(desc.rows) * u64::from(desc.columns);
    let x = sample::normal(2, (desc.vectors * desc.columns) as usize, 1.0);
    (sample::blocks(desc.format, 1, elements).unwrap(), x)
}

fn check_random(context: &Context, desc: MatvecDesc) -> Vec<u8> {
    let (weights, x) = random_operands(&desc);
    check(context, desc, &weights, &x)
}

#[test]
fn real_weights_in_every_format_multiply_with_and_without_outliers() {
    let golden = Model::open("tests/data/dequant-golden.gguf").unwrap();
    for &format in sweep(3, Format::ALL) {
        let name = format!("{format}.real");
        let tensor = golden.header().tensor(&name).unwrap();
        let desc = MatvecDesc::new(format, tensor.rows() as u32, tensor.row_len() as u32);
        let ordinary = sample::normal(3, desc.columns as usize, 1.0);
        let mut peaked = ordinary.clone();
        peaked.iter_mut().skip(5).step_by(211).for_each(|x| *x = 1000f32.copysign(*x));
        for context in device::all_tiers() {
            check(context, desc, &bytes(&golden, &name), &ordinary);
            check(context, desc, &bytes(&golden, &name), &peaked);
        }
    }
}

#[test]
fn random_shapes_multiply() {
    let mut rng = Rng::with_seed(8);
    for (&format, vectors) in sweep(5, Format::ALL.iter().zip((1..=8).cycle())) {
        let (rows, columns) = (rng.u32(8..70), format.block_len().max(8) * rng.u32(1..40));
        let desc = MatvecDesc { format, rows, columns, vectors, accumulate: rng.bool() };
        device::tiers().iter().for_each(|context| drop(check_random(context, desc)));
    }
}

#[test]
fn plain_rows_of_any_length_multiply() {
    for &format in Format::ALL.iter().filter(|format| !format.is_quantized()) {
        for columns in [1, 12, 131] {
            let desc = MatvecDesc { vectors: 3, ..MatvecDesc::new(format, 9, columns) };
            check_random(device::best(), desc);
        }
    }
}

#[test]
fn tall_matrices_multiply_to_the_same_bits_every_time() {
    // Large enough for several rounds and steps on a real GPU too.
    for (format, rows, columns, vectors) in [
        (Format::IQ1_S, 4_501, 4352, 1),
        (Format::Q5_0, 2_203, 4128, 1),
        (Format::Q4_0, 1_601, 4608, 3),
    ] {
        let desc = MatvecDesc { vectors, ..MatvecDesc::new(format, rows, columns) };
        for context in device::tiers() {
            assert_eq!(check_random(context, desc), check_random(context, desc));
        }
    }
}

#[test]
fn outliers_that_meet_zero_weights_leave_the_rest_accurate() {
    let desc = MatvecDesc::new(Format::Q8_0, 16, 64);
    let (mut weights, mut x) = random_operands(&desc);
    weights.chunks_mut(34).for_each(|block| block[2] = 0);
    x.iter_mut().step_by(32).for_each(|x| *x = 1000.0);
    device::tiers().iter().for_each(|context| drop(check(context, desc, &weights, &x)));
}

#[test]
fn vectors_of_any_magnitude_multiply() {
    let desc = MatvecDesc::new(Format::Q4_K, 16, 512);
    let (weights, x) = random_operands(&desc);
    for context in device::tiers() {
        for magnitude in [0.0, 1e-32, 1e33] {
            check(context, desc, &weights, &Vec::from_iter(x.iter().map(|x| x * magnitude)));
        }
    }
}

#[test]
fn the_f32_kernel_is_right_under_any_legal_knobs() {
    let (mut rng, context) = (Rng::with_seed(5), device::best());
    for &format in sweep(8, Format::ALL) {
        let columns = format.block_len().max(4) * rng.u32(1..12);
        let desc = MatvecDesc { vectors: rng.u32(1..=3), ..MatvecDesc::new(format, 45, columns) };
        let plan = std::iter::repeat_with(|| {
            let [run, threads, lanes] = [0..7, 3..9, 0..8].map(|powers| Some(1 << rng.u32(powers)));
            let (batch, unroll) = (Some(rng.u32(1..=3)), Some(rng.u32(1..=5)));
            let knobs = MatvecKnobs {
                integer_dots: Some(0),
                batch,
                run,
                threads,
                lanes,
                unroll,
                ..Default::default()
            };
            Matvec::plan_with(context, desc, &MatvecOptions { knobs })
        });
        let (weights, x) = random_operands(&desc);
        check_plan(context, &plan.flatten().next().unwrap(), desc, &weights, &x);
    }
}

#[test]
fn operands_may_span_bindings_buffers_and_grid_axes() {
    for (format, rows, columns, vectors) in [
        (Format::MXFP4, 6_001, 96, 1),
        (Format::Q6_K, 701, 512, 7),
        (Format::F16, 70_001, 3, 2),
        (Format::Q4_0, 50, 16_000, 5),
    ] {
        let desc = MatvecDesc { format, rows, columns, vectors, accumulate: true };
        check_random(device::cramped(), desc);
    }
}

#[test]
fn bad_input_is_a_typed_error() {
    let context = device::best();
    let good = MatvecDesc::new(Format::Q4_0, 2, 32);
    let refusal = |desc| Matvec::plan(context, desc).unwrap_err();
    assert!(matches!(refusal(MatvecDesc { vectors: 0, ..good }), Error::OutOfRange { .. }));
    assert!(matches!(refusal(MatvecDesc { vectors: 9, ..good }), Error::OutOfRange { .. }));
    assert!(matches!(refusal(MatvecDesc { columns: 48, ..good }), Error::PartialBlock { .. }));

    let bytes = |len| context.allocate(len, 1).unwrap();
    let refusal = |weights, x, output| {
        Matvec::plan(context, good).unwrap().bind(MatvecBuffers { weights, x, output }).unwrap_err()
    };
    let shared = bytes(256);
    assert!(matches!(refusal(bytes(35), bytes(128), bytes(8)), Error::TooShort { .. }));
    assert!(matches!(refusal(bytes(36), bytes(124), bytes(8)), Error::TooShort { .. }));
    assert!(matches!(refusal(bytes(36), bytes(128), bytes(4)), Error::TooShort { .. }));
    assert!(matches!(refusal(bytes(36), shared.slice(128..256), shared), Error::Aliased { .. }));

    let product =
        |rows, x: &[f32]| context.matvec_blocking(Format::F8_E4M3, &[0x40; 2], rows, 2, x);
    assert!(matches!(product(2, &[1.0; 2]), Err(Error::WrongLength { .. })));
    assert!(matches!(product(1, &[1.0; 3]), Err(Error::NotMultiple { .. })));
    assert_eq!(product(1, &[1.0, 2.0, 3.0, 4.0]), Ok(vec![6.0, 14.0]));
}
