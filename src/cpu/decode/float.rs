//! Formats whose elements are floats.

use std::sync::LazyLock;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::fields::{bits, fill, fill_levels, u16_at};
use crate::format::codebook::FP4_VALUES;

pub fn f32(block: &[u8; 4], y: &mut [f32; 1]) {
    y[0] = f32::from_le_bytes(*block);
}

pub fn bf16(block: &[u8; 2], y: &mut [f32; 1]) {
    y[0] = f32::from_bits(u32::from(u16_at(block, 0)) << 16);
}

/// Goes through an aligned buffer, so that `half` can use the processor's conversion.
pub fn f16_slice(bytes: &[u8], out: &mut [f32]) {
    let mut buffer = [f16::ZERO; 256];
    for (bytes, y) in bytes.chunks(2 * buffer.len()).zip(out.chunks_mut(buffer.len())) {
        let halves = &mut buffer[..y.len()];
        for (half, pair) in halves.iter_mut().zip(bytes.as_chunks().0) {
            *half = f16::from_le_bytes(*pair);
        }
        halves.convert_to_f32_slice(y);
    }
}

pub fn f8_e4m3_slice(bytes: &[u8], out: &mut [f32]) {
    static VALUES: LazyLock<[f32; 256]> = LazyLock::new(|| {
        std::array::from_fn(|byte| match byte as u8 {
            0x7F | 0xFF => f32::from_bits(0x7FC0_0000),
            byte @ ..0x80 => e4m3_magnitude(byte),
            byte => -e4m3_magnitude(byte),
        })
    });
    let values = &*VALUES;
    fill(out, bytes, |byte| values[usize::from(byte)]);
}

/// Four bits of exponent with a bias of 7, over three of mantissa. The sign bit is ignored.
#[inline]
fn e4m3_magnitude(byte: u8) -> f32 {
    match bits(byte, 0, 7) as u32 {
        subnormal @ ..8 => subnormal as f32 / 512.0,
        normal => f32::from_bits((normal << 20) + ((127 - 7) << 23)),
    }
}

/// An exponent byte `e`, then nibbles. The scale is 2^(e - 128), which is subnormal below e = 2.
pub fn mxfp4(block: &[u8; 17], y: &mut [f32; 32]) {
    let e = u32::from(block[0]);
    let d = f32::from_bits(if e < 2 { 1 << (21 + e) } else { (e - 1) << 23 });
    fill_levels(y, &block[1..], d, &FP4_VALUES);
}

/// Four E4M3 scales, then eight bytes of nibbles for each. A scale of 0x7F counts as zero.
pub fn nvfp4(block: &[u8; 36], y: &mut [f32; 64]) {
    for (h, y) in y.chunks_exact_mut(16).enumerate() {
        let d = if block[h] == 0x7F { 0.0 } else { 0.5 * e4m3_magnitude(block[h]) };
        fill_levels(y, &block[4 + 8 * h..][..8], d, &FP4_VALUES);
    }
}
