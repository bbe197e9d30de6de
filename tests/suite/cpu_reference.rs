//! The CPU reference against ggml's recorded output, and the sample data.

use wgquant::gguf::Model;
use wgquant::{Error, Format, compare, cpu, sample};

use crate::support::gguf::{bytes, floats};

#[test]
fn every_format_decodes_bit_equal_to_ggml() {
    let golden = Model::open("tests/data/dequant-golden.gguf").unwrap();
    assert_eq!(Format::ALL.len(), 31);
    for format in Format::ALL {
        for name in [format!("{format}.real"), format!("{format}.bits")] {
            let found = floats(&golden, &name);
            let expected = bytes(&golden, &format!("{name}.expected"));
            assert_eq!(4 * found.len(), expected.len(), "{name}");
            for (i, (found, expected)) in found.iter().zip(expected.as_chunks().0).enumerate() {
                assert_eq!(found.to_bits(), u32::from_le_bytes(*expected), "{name}, element {i}");
            }
        }
    }
}

#[test]
fn non_finite_values_decode_as_in_ggml() {
    let decode = |format, bytes: &[u8]| cpu::dequantize(format, bytes).unwrap()[0];
    assert_eq!(decode(Format::F8_E4M3, &[0x7F]).to_bits(), 0x7FC0_0000);
    assert_eq!(decode(Format::F8_E4M3, &[0xFF]).to_bits(), 0x7FC0_0000);
    assert_eq!(decode(Format::F16, &[0x00, 0xFC]), f32::NEG_INFINITY);
    assert!(decode(Format::F16, &[0x01, 0x7C]).is_nan());
    assert_eq!(decode(Format::MXFP4, &[0xFF; 17]), f32::NEG_INFINITY);
}

#[test]
fn every_cache_format_quantizes_byte_equal_to_ggml() {
    let golden = Model::open("tests/data/quantize-golden.gguf").unwrap();
    let input = floats(&golden, "input");
    for &format in Format::CACHE {
        let found = cpu::quantize(format, &input).unwrap();
        let expected = bytes(&golden, if format == Format::F32 { "input" } else { format.name() });
        assert_eq!(found.len(), expected.len());
        let size = format.block_bytes() as usize;
        let blocks = found.chunks(size).zip(expected.chunks(size));
        for (i, ((found, expected), x)) in
            blocks.zip(input.chunks(format.block_len() as usize)).enumerate()
        {
            // ggml does not write the codes of a vanishing IQ4_NL block.
            let unset = format == Format::IQ4_NL && x.iter().all(|x| x.abs() < 1e-15);
            let len = if unset { 2 } else { size };
            assert_eq!(found[..len], expected[..len], "{format}, block {i}");
        }
    }
}

#[test]
fn non_finite_values_quantize_without_harm_to_their_neighbours() {
    let mut values = sample::normal(1, 64, 1.0);
    values[..3].copy_from_slice(&[f32::from_bits(0xFFA5_5555), f32::INFINITY, f32::MIN]);
    for &format in Format::CACHE {
        let clean = cpu::quantize(format, &values[32..]).unwrap();
        assert!(cpu::quantize(format, &values).unwrap().ends_with(&clean), "{format}");
    }
    assert_eq!(cpu::quantize(Format::F16, &values[..1]).unwrap(), [0x00, 0xFE]);
    assert_eq!(cpu::quantize(Format::BF16, &values[..1]).unwrap(), [0xE5, 0xFF]);
}

#[test]
fn matvec_gives_each_vector_its_products() {
    let weights = cpu::quantize(Format::F16, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    let products = cpu::matvec(Format::F16, &weights, 2, 3, &[1.0, 0.0, -1.0, 0.5, 0.5, 0.5]);
    assert_eq!(products.unwrap(), [-2.0, -2.0, 3.0, 7.5]);
}

#[test]
fn matvec_sums_beyond_f32_precision() {
    let ones = cpu::quantize(Format::F32, &[1.0; 3]).unwrap();
    assert_eq!(cpu::matvec(Format::F32, &ones, 1, 3, &[1e9, 1.0, -1e9]).unwrap(), [1.0]);
}

#[test]
fn matvec_with_a_unit_vector_reads_a_column() {
    for &format in Format::ALL {
        let weights = sample::blocks(format, 2, 3 * 512).unwrap();
        let mut x = [0.0; 512];
        x[301] = 1.0;
        let column = cpu::dequantize(format, &weights).unwrap().into_iter().skip(301).step_by(512);
        assert!(column.eq(cpu::matvec(format, &weights, 3, 512, &x).unwrap()), "{format}");
    }
}

#[test]
fn wrong_lengths_and_formats_are_errors() {
    let q4 = Format::Q4_0;
    assert!(matches!(cpu::dequantize(q4, &[0; 19]), Err(Error::NotMultiple { .. })));
    let short = cpu::dequantize_into(q4, &[0; 18], &mut [0.0; 31]);
    assert!(matches!(short, Err(Error::WrongLength { .. })));
    assert!(matches!(cpu::quantize(q4, &[0.0; 33]), Err(Error::PartialBlock { .. })));
    let unsupported = cpu::quantize(Format::Q4_K, &[0.0; 256]);
    assert!(matches!(unsupported, Err(Error::UnsupportedFormat { .. })));
    let matvec = |rows, columns, len| cpu::matvec(q4, &[0; 36], rows, columns, &vec![0.0; len]);
    assert!(matches!(matvec(2, 0, 0), Err(Error::OutOfRange { .. })));
    assert!(matches!(matvec(4, 16, 16), Err(Error::PartialBlock { .. })));
    assert!(matches!(matvec(u32::MAX, 32, 32), Err(Error::WrongLength { .. })));
    assert!(matches!(matvec(2, 32, 33), Err(Error::NotMultiple { .. })));
    assert_eq!(matvec(2, 32, 0), Ok(Vec::new()));
    assert_eq!(cpu::dequantize(q4, &[]), Ok(Vec::new()));
    assert!(sample::blocks(q4, 0, 33).is_err());
    assert!(sample::blocks(q4, 0, 1 << 63).is_err());
}

fn root_mean_square(values: &[f32]) -> f32 {
    (values.iter().map(|x| x * x).sum::<f32>() / values.len() as f32).sqrt()
}

#[test]
fn sample_blocks_are_seeded_and_moderate() {
    for &format in Format::ALL {
        let blocks = |seed| sample::blocks(format, seed, 1 << 14).unwrap();
        assert_eq!(blocks(1), blocks(1));
        assert_ne!(blocks(1), blocks(2));
        let values = cpu::dequantize(format, &blocks(1)).unwrap();
        let size = root_mean_square(&values);
        assert!((0.5..2.0).contains(&size), "{format}: {size}");
        assert!(values.chunks(256).all(|block| root_mean_square(block) > 0.1), "{format}");
    }
}

#[test]
fn normal_samples_have_the_asked_spread() {
    let values = sample::normal(7, 20_001, 3.0);
    assert_eq!(values.len(), 20_001);
    assert!((root_mean_square(&values) - 3.0).abs() < 0.06);
    assert!(values.iter().sum::<f32>().abs() < 0.08 * 20_001.0);
    let beyond_two_sigma = values.iter().filter(|x| x.abs() > 6.0).count();
    assert!((800..1020).contains(&beyond_two_sigma));
}

#[test]
fn compare_finds_a_bad_row_that_the_whole_hides() {
    let comparison = compare(&[1000.0, -0.0, 0.0, 1.5], &[1000.0, 0.0, 0.0, 1.0], 2).unwrap();
    assert!(comparison.nmse < 1e-6 && !comparison.within(1e-5) && comparison.within(0.25));
    assert_eq!(
        comparison.to_string(),
        "NMSE 2.5e-7, worst in row 1 at 2.5e-1; element 3 is 1.5, expected 1.0"
    );
}

#[test]
fn compare_never_passes_a_nan_or_a_disturbed_zero_row() {
    let passes = |found: [f32; 2], expected: [f32; 2]| {
        compare(&found, &expected, 1).unwrap().within(f64::INFINITY)
    };
    assert!(passes([1.0, -0.0], [2.0, 0.0]));
    assert!(passes([f32::INFINITY, 1.0], [f32::INFINITY, 1.0]));
    assert!(!passes([1.0, 1e-45], [1.0, 0.0]));
    assert!(!passes([f32::NAN, 1.0], [1.0, 2.0]));
    assert!(!passes([f32::NAN, 1.0], [f32::NAN, 1.0]));
    assert!(!passes([1.0, 1.0], [f32::INFINITY, 1.0]));
    assert_eq!(compare(&[9.0, f32::NAN, 99.0], &[1.0; 3], 1).unwrap().worst_row, 1);
    assert!(!compare(&[f32::INFINITY, 1.0], &[f32::INFINITY, 2.0], 2).unwrap().within(0.1));
}

#[test]
fn compare_points_at_the_fault_among_rounding_noise() {
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    // Each case lists (index, found, expected). The fault is at 700, in the row from 640 to 768.
    let cases: [&[(usize, f32, f32)]; 9] = [
        &[(700, 4.0, 1.0)],
        &[(700, nan, 1.0)],
        &[(700, 1.0, nan)],
        &[(700, -infinity, infinity)],
        &[(650, 1.5, 1.0), (700, -2.0, 1.0), (710, 4.0, 1.0)],
        &[(5, 1e30, 1.0), (650, 1e30, 1.0), (700, nan, 1.0), (900, nan, 1.0)],
        &[(5, infinity, infinity), (700, infinity, 1.0)],
        &[(5, nan, nan), (700, nan, 1.0)],
        // The larger error is small beside its row.
        &[(5, 1e7 + 8.0, 1e7), (700, 4.0, 1.0)],
    ];
    for case in cases {
        let (mut found, mut expected) = ([1.0 + f32::EPSILON; 1024], [1.0; 1024]);
        case.iter().for_each(|&(at, is, ought)| (found[at], expected[at]) = (is, ought));
        let comparison = compare(&found, &expected, 128).unwrap();
        let report = format!("element 700 is {:?}, expected {:?}", found[700], expected[700]);
        assert!(comparison.to_string().ends_with(&report), "{case:?}: {comparison}");
        assert_eq!(comparison.worst_difference.unwrap().index, 700);
        assert_eq!(comparison.first_difference.unwrap().index, 0);
    }
    // A disturbed row of zeros has an infinite NMSE too.
    let comparison = compare(&[1e-9, infinity], &[0.0, 1.0], 1).unwrap();
    assert!(comparison.to_string().contains("element 1 is inf"), "{comparison}");
}

#[test]
fn compare_checks_its_shapes() {
    assert!(matches!(compare(&[0.0], &[], 1), Err(Error::WrongLength { .. })));
    assert!(matches!(compare(&[0.0], &[0.0], 0), Err(Error::OutOfRange { .. })));
    assert!(matches!(compare(&[0.0], &[0.0], 2), Err(Error::NotMultiple { .. })));
    assert!(compare(&[], &[], 4).unwrap().within(0.0));
}
