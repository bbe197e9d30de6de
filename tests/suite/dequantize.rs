//! Decoding on the GPU.

use fastrand::Rng;
use half::{bf16, f16};
use wgquant::gguf::Model;
use wgquant::{
    Context, Dequantize, DequantizeBuffers, DequantizeDesc, Error, Format, cpu, measure, sample,
};

use crate::support::device;
use crate::support::fenced::Fenced;
use crate::support::gguf::{bytes, floats};

const OUTPUTS: [Format; 3] = [Format::F32, Format::F16, Format::BF16];

/// Requires `expected` rounded to `output`. A zero may have either sign, and may stand for an f32
/// subnormal.
pub fn assert_decoded(label: impl std::fmt::Debug, output: Format, found: &[u8], expected: &[f32]) {
    let found = cpu::dequantize(output, found).unwrap();
    let rounded = cpu::dequantize(output, &cpu::quantize(output, expected).unwrap()).unwrap();
    assert_eq!(found.len(), expected.len(), "{label:?}");
    for (i, ((found, rounded), exact)) in found.into_iter().zip(rounded).zip(expected).enumerate() {
        let flushed = found == 0.0 && exact.is_subnormal();
        assert!(found == rounded || flushed, "{label:?}, {output} {i}: {found:e}, not {rounded:e}");
    }
}

fn decode(context: &Context, format: Format, output: Format, blocks: &[u8]) -> Vec<u8> {
    use bytemuck::pod_collect_to_vec as to_bytes;
    match output {
        Format::F32 => to_bytes(&context.dequantize_blocking::<f32>(format, blocks).unwrap()),
        Format::F16 => to_bytes(&context.dequantize_blocking::<f16>(format, blocks).unwrap()),
        _ => to_bytes(&context.dequantize_blocking::<bf16>(format, blocks).unwrap()),
    }
}

fn check_blocks(format: Format, blocks: &[u8]) {
    let expected = cpu::dequantize(format, blocks).unwrap();
    for context in device::tiers() {
        let found = decode(context, format, Format::F32, blocks);
        assert_decoded(format, Format::F32, &found, &expected);
    }
}

/// Decodes a random tensor, whole or at `indices`, between fences.
fn check(context: &Context, desc: DequantizeDesc, indices: Option<&[u32]>) {
    let desc = DequantizeDesc { gather: indices.map(|indices| indices.len() as u32), ..desc };
    let columns = desc.columns as usize;
    let blocks = sample::blocks(desc.format, 7, u64::from(desc.rows) * columns as u64).unwrap();
    let plan = Dequantize::plan(context, desc).unwrap();
    let row_bytes = columns * desc.output.block_bytes() as usize;
    let output = Fenced::blank(context, plan.output_bytes() as usize, row_bytes);
    let bound = plan.bind(DequantizeBuffers {
        source: Fenced::new(context, &blocks, blocks.len() / desc.rows as usize).region,
        output: output.region.clone(),
        indices: indices.map(|indices| Fenced::new(context, indices, 4).region),
    });
    context.run_blocking(|pass| bound.map(|bound| bound.record(pass))).unwrap();

    let mut expected = cpu::dequantize(desc.format, &blocks).unwrap();
    if let Some(indices) = indices {
        let zeros = vec![0.0; columns];
        let row = |&index: &u32| expected.chunks(columns).nth(index as usize).unwrap_or(&zeros);
        expected = indices.iter().flat_map(row).copied().collect();
    }
    assert_decoded(desc, desc.output, &output.read(), &expected);
}

/// Indices into `rows` rows, a few of them past the end.
fn random_indices(rng: &mut Rng, rows: u32, count: u32) -> Vec<u32> {
    (0..count).map(|_| rng.u32(0..rows + rows / 8)).chain([rows - 1, rows, u32::MAX]).collect()
}

#[test]
fn every_format_decodes_bit_equal_to_ggml() {
    let golden = Model::open("tests/data/dequant-golden.gguf").unwrap();
    for &format in Format::ALL {
        for name in ["real", "bits"].map(|kind| format!("{format}.{kind}")) {
            let expected = floats(&golden, &format!("{name}.expected"));
            for (context, output) in
                device::all_tiers().iter().flat_map(|c| OUTPUTS.map(|o| (c, o)))
            {
                let found = decode(context, format, output, &bytes(&golden, &name));
                assert_decoded(&name, output, &found, &expected);
            }
        }
    }
}

#[test]
fn random_shapes_decode_whole_and_gathered() {
    let mut rng = Rng::with_seed(5);
    for &format in Format::ALL {
        let output = OUTPUTS[rng.usize(0..3)];
        for context in device::tiers() {
            let (rows, columns) = (rng.u32(1..40), format.block_len() * rng.u32(1..8));
            let desc = DequantizeDesc { output, ..DequantizeDesc::new(format, rows, columns) };
            check(context, desc, None);
            check(context, desc, Some(&random_indices(&mut rng, rows, 9)));
        }
    }
}

#[test]
fn plain_rows_of_any_length_decode() {
    for &format in Format::ALL.iter().filter(|format| !format.is_quantized()) {
        for (output, columns) in OUTPUTS.into_iter().flat_map(|o| [1, 7, 12, 40].map(|c| (o, c))) {
            let desc = DequantizeDesc { output, ..DequantizeDesc::new(format, 5, columns) };
            check(device::best(), desc, None);
            check(device::best(), desc, Some(&[4, 5, 1]));
        }
    }
}

#[test]
fn operands_may_span_bindings_buffers_and_grid_axes() {
    let mut rng = Rng::with_seed(6);
    for (format, rows, columns, output) in [
        (Format::MXFP4, 6_001, 96, Format::F32),
        (Format::IQ3_S, 2_500, 256, Format::F16),
        (Format::F8_E4M3, 40_001, 7, Format::BF16),
        (Format::F32, 20_001, 4, Format::F32),
    ] {
        let desc = DequantizeDesc { output, ..DequantizeDesc::new(format, rows, columns) };
        check(device::cramped(), desc, None);
        check(device::cramped(), desc, Some(&random_indices(&mut rng, rows, rows / 2)));
    }
}

#[test]
fn one_block_decodes_at_a_gguf_offset() {
    check(device::portable(), DequantizeDesc::new(Format::Q4_0, 1, 32), None);
}

#[test]
fn rows_are_gathered_from_a_vocabulary_larger_than_one_binding() {
    let (context, format, rows, columns) = (device::portable(), Format::Q6_K, 151_936, 2048);
    let (source, pattern) = measure::sampled(context, format, 1, rows, columns).unwrap();
    assert!(source.len() > context.capabilities().limits.max_storage_buffer_binding_size);
    let indices = [rows - 1, 0, 79_890, 79_891, 79_892];
    let desc = DequantizeDesc { gather: Some(5), ..DequantizeDesc::new(format, rows, columns) };
    let plan = Dequantize::plan(context, desc).unwrap();
    let output = context.allocate(plan.output_bytes(), 1).unwrap();
    let buffers = DequantizeBuffers {
        source,
        output: output.clone(),
        indices: context.upload(&indices, 4).ok(),
    };
    context.run_blocking(|pass| plan.bind(buffers).map(|bound| bound.record(pass))).unwrap();

    let period = cpu::dequantize(format, &pattern).unwrap();
    let period: Vec<_> = period.chunks(columns as usize).collect();
    let expected = indices.map(|index| period[index as usize % period.len()]).concat();
    assert_decoded(format, Format::F32, &context.download_blocking(&output).unwrap(), &expected);
}

#[test]
fn codes_that_look_like_nans_are_not_loaded_as_floats() {
    for (format, header) in [(Format::Q4_0, 2), (Format::IQ4_XS, 8)] {
        let mut blocks = sample::blocks(format, 1, 512).unwrap();
        for block in blocks.chunks_mut(format.block_bytes() as usize) {
            block[header..].chunks_mut(4).for_each(|w| w.copy_from_slice(&[1, 0x7C, 0xFF, 0xFF]));
        }
        check_blocks(format, &blocks);
    }
}

#[test]
fn subnormal_scales_are_not_flushed() {
    for (format, at) in [(Format::Q6_K, 208), (Format::Q8_0, 0)] {
        let mut blocks = sample::blocks(format, 1, 3 * u64::from(format.block_len())).unwrap();
        let size = format.block_bytes() as usize;
        for (block, scale) in blocks.chunks_mut(size).zip([0x0001u16, 0x0100, 0x03FF]) {
            block[at..at + 2].copy_from_slice(&scale.to_le_bytes());
        }
        check_blocks(format, &blocks);
    }
}

#[test]
fn every_f16_tie_and_its_neighbours_round_to_even() {
    let ties = (0..0x7C00).map(|bits| {
        let next = f16::from_bits(bits + 1).to_f32().min(65536.0);
        ((f16::from_bits(bits).to_f32() + next) / 2.0).to_bits()
    });
    let bits: Vec<u32> = ties.flat_map(|tie| [tie - 1, tie, tie + 1, tie | 1 << 31]).collect();
    for output in [Format::F16, Format::BF16] {
        let found = decode(device::best(), Format::F32, output, bytemuck::cast_slice(&bits));
        assert_decoded("ties", output, &found, bytemuck::cast_slice(&bits));
    }
}

#[test]
fn bad_input_is_a_typed_error() {
    let context = device::best();
    let good = DequantizeDesc::new(Format::Q4_0, 2, 32);
    let refusal = |desc| Dequantize::plan(context, desc).unwrap_err();
    let output = Format::Q8_0;
    assert!(matches!(refusal(DequantizeDesc { output, ..good }), Error::UnsupportedFormat { .. }));
    assert!(matches!(refusal(DequantizeDesc { columns: 33, ..good }), Error::PartialBlock { .. }));
    let columns = 1 << 31;
    assert!(matches!(refusal(DequantizeDesc { columns, ..good }), Error::OutOfRange { .. }));

    let bytes = |len| context.allocate(len, 1).unwrap();
    let refusal = |desc, source, output| {
        let buffers = DequantizeBuffers { source, output, indices: None };
        Dequantize::plan(context, desc).unwrap().bind(buffers).unwrap_err()
    };
    let (shared, huge) = (bytes(512), DequantizeDesc::new(Format::Q4_0, 1 << 27, 32 << 5));
    assert!(matches!(refusal(good, bytes(35), bytes(256)), Error::TooShort { .. }));
    assert!(matches!(refusal(good, bytes(36), bytes(255)), Error::TooShort { .. }));
    assert!(matches!(refusal(huge, bytes(36), bytes(256)), Error::TooShort { .. }));
    assert!(matches!(refusal(good, bytes(36), shared.slice(8..512)), Error::Invalid { .. }));
    assert!(matches!(refusal(good, shared.slice(256..512), shared), Error::Aliased { .. }));
    let gathering = DequantizeDesc { gather: Some(1), ..good };
    assert!(matches!(refusal(gathering, bytes(36), bytes(256)), Error::Invalid { .. }));

    let partial = context.dequantize_blocking::<f32>(Format::Q4_0, &[0; 17]);
    assert!(matches!(partial, Err(Error::NotMultiple { .. })));
    assert_eq!(context.dequantize_blocking::<f32>(Format::Q4_0, &[]), Ok(Vec::new()));
    assert_eq!(context.gather_blocking(Format::F8_E4M3, &[0x38, 0x40], 1, &[1]), Ok(vec![2.0f32]));
}
