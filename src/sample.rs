//! Seeded random data, for tests, self-checks and benchmarks.

use fastrand::Rng;

use crate::error::zeros;
use crate::{Format, Result};

/// `len` normally distributed values around zero.
pub fn normal(seed: u64, len: usize, std_dev: f32) -> Vec<f32> {
    into_normal(seed, vec![0.0; len], std_dev)
}

/// [`normal`], in place of `values`.
pub(crate) fn into_normal(seed: u64, mut values: Vec<f32>, std_dev: f32) -> Vec<f32> {
    let mut rng = Rng::with_seed(seed);
    for pair in values.chunks_mut(2) {
        // The Box-Muller transform.
        let radius = std_dev * (-2.0 * (1.0 - rng.f32()).ln()).sqrt();
        let (sin, cos) = (std::f32::consts::TAU * rng.f32()).sin_cos();
        pair.copy_from_slice(&[radius * cos, radius * sin][..pair.len()]);
    }
    values
}

/// Whole blocks of `format` that hold `elements` random elements, with a root mean square near 1.
///
/// Every code is equally likely. Scales are finite, moderate and never zero, and take either sign
/// where they have one. The sums in Q8_1 and Q8_K, which decoding ignores, are arbitrary.
pub fn blocks(format: Format, seed: u64, elements: u64) -> Result<Vec<u8>> {
    let mut bytes = zeros("the sample", format.bytes_for(elements)?)?;
    Rng::with_seed(seed).fill(&mut bytes);
    for Fixed { at, mask, bits } in exponents(format) {
        for block in bytes.chunks_exact_mut(format.block_bytes() as usize) {
            block[at] = block[at] & !mask | bits;
        }
    }
    Ok(bytes)
}

/// Bits of a block that are not left to chance: those under `mask` in the byte `at`.
struct Fixed {
    at: usize,
    mask: u8,
    bits: u8,
}

/// The exponent bits of every float in a block, set to offset the typical size of its codes.
fn exponents(format: Format) -> Vec<Fixed> {
    let byte = |at, mask, bits| Fixed { at, mask, bits };
    // The f16 at `at` gets a magnitude from 2^exponent to twice that.
    let half = |at: usize, exponent: i8| byte(at + 1, 0x7C, ((15 + exponent) as u8) << 2);
    match format {
        // The plain floats keep their two lowest exponent bits, and so span 1/8 to 2.
        Format::F32 => vec![byte(3, 0x7E, 0x3E)],
        Format::BF16 => vec![byte(1, 0x7E, 0x3E)],
        Format::F16 => vec![byte(1, 0x70, 0x30)],
        Format::F8_E4M3 => vec![byte(0, 0x60, 0x20)],
        Format::Q1_0 | Format::Q2_0 => vec![half(0, -1)],
        Format::Q4_0 | Format::IQ1_S => vec![half(0, -3)],
        Format::Q4_1 => vec![half(0, -4), half(2, -2)],
        Format::Q5_0 => vec![half(0, -4)],
        Format::Q5_1 => vec![half(0, -5), half(2, -2)],
        Format::Q8_0 | Format::Q8_1 | Format::IQ4_NL => vec![half(0, -7)],
        Format::Q2_K => vec![half(80, -5), half(82, -5)],
        Format::Q3_K => vec![half(108, -6)],
        Format::Q4_K => vec![half(0, -9), half(2, -7)],
        Format::Q5_K => vec![half(0, -10), half(2, -7)],
        Format::Q6_K => vec![half(208, -11)],
        Format::Q8_K => vec![byte(3, 0x7F, 0x3C), byte(2, 0x80, 0)],
        Format::TQ1_0 => vec![half(52, 0)],
        Format::TQ2_0 => vec![half(64, -1)],
        Format::IQ1_M => vec![byte(55, 0x70, 0x30), byte(53, 0xC0, 0)],
        Format::IQ2_XXS | Format::IQ2_XS | Format::IQ2_S => vec![half(0, -6)],
        Format::IQ3_XXS | Format::IQ3_S => vec![half(0, -8)],
        Format::IQ4_XS => vec![half(0, -11)],
        Format::MXFP4 => vec![byte(0, 0xFC, 124)],
        Format::NVFP4 => (0..4).map(|at| byte(at, 0xF0, 0x20)).collect(),
    }
}
