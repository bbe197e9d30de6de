//! Quantizing on the GPU.

use fastrand::Rng;
use wgquant::gguf::Model;
use wgquant::{Context, Error, Format, Quantize, QuantizeBuffers, QuantizeDesc, cpu, sample};

use crate::support::device;
use crate::support::fenced::{FILLER, Fenced};
use crate::support::gguf::floats;

/// A few ULP, as a fraction.
const NUDGE: f32 = 4.0 * f32::EPSILON;

/// The bytes of a block that hold its scale and offset.
fn header_len(format: Format) -> usize {
    if matches!(format, Format::Q4_1 | Format::Q5_1) { 4 } else { 2 }
}

/// A block's codes, as what it decodes to under a scale of one and no offset.
fn codes(format: Format, block: &[u8]) -> Vec<f32> {
    let len = header_len(format);
    cpu::dequantize(format, &[&[0x00, 0x3C, 0, 0][..len], &block[len..]].concat()).unwrap()
}

/// Requires the reference's bytes, except where nudging the input changes the reference too.
fn assert_quantized(format: Format, found: &[u8], values: &[f32]) {
    let expected = cpu::quantize(format, values).unwrap();
    assert_eq!(found.len(), expected.len());
    let size = format.block_bytes() as usize;
    let blocks = found.chunks(size).zip(expected.chunks(size));
    for ((found, expected), x) in blocks.zip(values.chunks(format.block_len() as usize)) {
        if found == expected {
            continue;
        }
        let context = format!("{format} of {x:?} is {found:02x?}, not {expected:02x?}");
        assert!(format.is_quantized(), "{context}");
        let peak = x.iter().fold(0.0, |peak: f32, x| peak.max(x.abs()));
        let found_codes = codes(format, found);
        for (i, code) in found_codes.iter().enumerate() {
            let nudged = |by: f32| {
                let mut x = x.to_vec();
                x[i] += by * peak;
                codes(format, &cpu::quantize(format, &x).unwrap())[i]
            };
            assert!([0.0, NUDGE, -NUDGE].map(nudged).contains(code), "element {i}: {context}");
        }
        let scale = |block: &[u8]| u16::from_le_bytes([block[0], block[1]]);
        let scaled = |by: f32| {
            let x: Vec<_> = x.iter().map(|x| x * (1.0 + by)).collect();
            scale(&cpu::quantize(format, &x).unwrap())
        };
        if format == Format::IQ4_NL && found_codes != codes(format, expected) {
            // The scale is refitted to whichever codes were chosen.
            let terms = || x.iter().zip(&found_codes).map(|(&x, &c)| (f64::from(x), f64::from(c)));
            let fit = terms().map(|(x, c)| x * x * x * c).sum::<f64>()
                / terms().map(|(x, c)| x * x * c * c).sum::<f64>();
            assert!(scale(found).abs_diff(half::f16::from_f64(fit).to_bits()) <= 1, "{context}");
        } else {
            assert!([0.0, NUDGE, -NUDGE].map(scaled).contains(&scale(found)), "{context}");
        }
        assert_eq!(found[2..header_len(format)], expected[2..header_len(format)], "{context}");
    }
}

/// Writes `rows` random rows, and checks every byte of the destination.
fn check(context: &Context, desc: QuantizeDesc, indices: &[u32], first_row: u32, rows: u32) {
    let columns = desc.columns as usize;
    let len = desc.format.bytes_for(desc.columns.into()).unwrap() as usize;
    let stride = desc.stride.map_or(len, |stride| stride as usize);
    let values = sample::normal(rows.into(), desc.source_rows as usize * columns, 2.0);
    let plan = Quantize::plan(context, desc).unwrap();
    let destination = Fenced::blank(context, plan.destination_bytes() as usize, stride);
    let bound = plan.bind(QuantizeBuffers {
        source: Fenced::new(context, &values, 4 * columns).region,
        destination: destination.region.clone(),
        indices: desc.indexed.then(|| Fenced::new(context, indices, 4).region),
    });
    context.run_blocking(|pass| bound?.record(pass, first_row, rows)).unwrap();

    let mut bytes = destination.read();
    for (row, x) in values.chunks(columns).take(rows as usize).enumerate() {
        let place = first_row as usize + if desc.indexed { indices[row] as usize } else { row };
        if place < desc.destination_rows as usize {
            let written = &mut bytes[place * stride..][..len];
            assert_quantized(desc.format, written, x);
            written.fill(FILLER);
        }
    }
    assert!(bytes.iter().all(|&byte| byte == FILLER), "{desc:?} wrote outside its rows");
}

#[test]
fn the_golden_input_quantizes_as_on_the_cpu() {
    let input = floats(&Model::open("tests/data/quantize-golden.gguf").unwrap(), "input");
    for context in device::all_tiers() {
        for &format in Format::CACHE {
            assert_quantized(format, &context.quantize_blocking(format, &input).unwrap(), &input);
        }
    }
}

#[test]
fn random_placements_write_their_rows_and_nothing_else() {
    let mut rng = Rng::with_seed(3);
    for context in device::tiers() {
        for (&format, round) in Format::CACHE.iter().flat_map(|f| (0..6).map(move |i| (f, i))) {
            let columns = format.block_len() * rng.u32(1..=9);
            let (source_rows, indexed) = (rng.u32(1..20), round % 2 == 0);
            let destination_rows = source_rows + rng.u32(3..20);
            let padded = format.bytes_for(columns.into()).unwrap() as u32 + 2 * rng.u32(0..4);
            let stride = (round >= 2).then_some(padded);
            let mut indices: Vec<_> = (0..destination_rows + 2).chain([u32::MAX]).collect();
            rng.shuffle(&mut indices);
            let desc =
                QuantizeDesc { format, columns, source_rows, destination_rows, stride, indexed };
            check(context, desc, &indices, rng.u32(0..=3), rng.u32(0..=source_rows));
        }
    }
}

#[test]
fn operands_may_span_bindings_and_buffers() {
    for (format, columns) in [(Format::Q8_0, 32), (Format::F16, 13), (Format::BF16, 16)] {
        let mut indices: Vec<_> = (0..21_000).collect();
        Rng::with_seed(1).shuffle(&mut indices);
        for indexed in [false, true] {
            let whole = QuantizeDesc::new(format, 17_001, columns);
            let desc = QuantizeDesc { destination_rows: 20_000, indexed, ..whole };
            check(device::cramped(), desc, &indices, 1_777, 16_999);
        }
    }
}

#[test]
fn scales_round_to_nearest_whatever_the_driver_does() {
    let block = [127.0 * (1.0 + 0.75 / 1024.0); 32];
    for context in device::tiers() {
        assert_eq!(context.quantize_blocking(Format::Q8_0, &block).unwrap()[..2], [0x01, 0x3C]);
    }
}

#[test]
fn plain_formats_keep_infinities_and_nans() {
    let values = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, 65519.0];
    for format in [Format::F32, Format::F16, Format::BF16] {
        let found = device::best().quantize_blocking(format, &values).unwrap();
        assert_eq!(found, cpu::quantize(format, &values).unwrap(), "{format}");
    }
}

#[test]
fn recordings_in_one_submit_keep_their_own_rows() {
    let context = device::best();
    let desc = QuantizeDesc { destination_rows: 4, ..QuantizeDesc::new(Format::F32, 2, 1) };
    let destination = context.allocate(16, 4).unwrap();
    let source = context.upload(&[1.0f32, 2.0], 4).unwrap();
    let buffers = QuantizeBuffers { source, destination: destination.clone(), indices: None };
    let bound = Quantize::plan(context, desc).unwrap().bind(buffers).unwrap();
    let mut encoder = context.device().create_command_encoder(&Default::default());
    bound.encode(&mut encoder, 2, 2).unwrap();
    bound.encode(&mut encoder, 0, 1).unwrap();
    assert!(matches!(bound.encode(&mut encoder, 3, 2), Err(Error::OutOfRange { .. })));
    assert!(matches!(bound.encode(&mut encoder, 0, 3), Err(Error::OutOfRange { .. })));
    context.queue().submit([encoder.finish()]);
    assert_eq!(context.download_blocking::<f32>(&destination).unwrap(), [1.0, 0.0, 1.0, 2.0]);
}

#[test]
fn bad_input_is_a_typed_error() {
    let context = device::best();
    let good = QuantizeDesc::new(Format::Q4_0, 2, 32);
    let plan = |desc| Quantize::plan(context, desc);
    let format = Format::Q4_K;
    assert!(matches!(plan(QuantizeDesc { format, ..good }), Err(Error::UnsupportedFormat { .. })));
    assert!(matches!(plan(QuantizeDesc { columns: 40, ..good }), Err(Error::PartialBlock { .. })));
    assert!(matches!(plan(QuantizeDesc { columns: 0, ..good }), Err(Error::OutOfRange { .. })));
    let strided = |stride| plan(QuantizeDesc { stride: Some(stride), ..good });
    assert!(matches!(strided(16), Err(Error::OutOfRange { .. })));
    assert!(matches!(strided(19), Err(Error::NotMultiple { .. })));

    let bytes = |len| context.allocate(len, 1).unwrap();
    let bind = |source, destination, indices| {
        plan(good).unwrap().bind(QuantizeBuffers { source, destination, indices })
    };
    let shared = bytes(512);
    assert!(matches!(bind(bytes(255), bytes(36), None), Err(Error::TooShort { .. })));
    assert!(matches!(bind(bytes(256), bytes(35), None), Err(Error::TooShort { .. })));
    assert!(matches!(bind(bytes(256), bytes(36), Some(bytes(8))), Err(Error::Invalid { .. })));
    assert!(matches!(bind(shared.slice(4..260), bytes(36), None), Err(Error::Invalid { .. })));
    let halves = (shared.slice(0..256), shared.slice(256..512));
    assert!(matches!(bind(halves.0, halves.1, None), Err(Error::Aliased { .. })));
    let split = [bytes(20), bytes(16)].into_iter().collect();
    assert!(matches!(bind(bytes(256), split, None), Err(Error::SplitRow { .. })));
    assert_eq!(context.quantize_blocking(Format::Q4_0, &[]), Ok(Vec::new()));
}
