//! Blocks of 256 in which every group of 16 or 32 has an integer scale, multiplied by the block's
//! `d`. Some also subtract an integer minimum, multiplied by the block's `dmin`.

use super::fields::{bits, centered, f16_at, fill_levels, fill_runs, join, planes, u16_at, u32_at};
use crate::format::codebook::IQ4_VALUES;

/// A nibble of scale and one of minimum for each 16, two-bit codes, `d`, `dmin`.
pub fn q2_k(block: &[u8; 84], y: &mut [f32; 256]) {
    let (d, dmin) = (f16_at(block, 80), f16_at(block, 82));
    fill_runs(y, &planes::<256>(&block[16..], 2, 32), 16, |h| {
        let (scale, min) = (d * f32::from(block[h] & 15), dmin * f32::from(block[h] >> 4));
        move |q| scale * f32::from(q) - min
    });
}

/// The codes' top bits and low pairs, the scales' low nibbles and top pairs, `d`.
pub fn q3_k(block: &[u8; 110], y: &mut [f32; 256]) {
    let d = f16_at(block, 108);
    let scales = join::<16>(planes(&block[96..], 4, 8), 4, planes(&block[104..], 2, 4));
    let codes = join::<256>(planes(&block[32..], 2, 32), 2, planes(block, 1, 32));
    fill_runs(y, &codes, 16, |h| {
        let scale = d * centered(scales[h], 32);
        move |q| scale * centered(q, 4)
    });
}

/// `d`, `dmin`, scales and minima, nibbles.
pub fn q4_k(block: &[u8; 144], y: &mut [f32; 256]) {
    scale_and_lower(block, &planes(&block[16..], 4, 32), y);
}

/// `d`, `dmin`, scales and minima, the codes' top bits and low nibbles.
pub fn q5_k(block: &[u8; 176], y: &mut [f32; 256]) {
    let codes = join(planes(&block[48..], 4, 32), 4, planes(&block[16..], 1, 32));
    scale_and_lower(block, &codes, y);
}

/// Applies the first 16 bytes of Q4_K and Q5_K. The first four groups have a byte each for their
/// six-bit scale and minimum; the spare bits of those bytes top up a nibble for the last four.
#[inline(always)]
fn scale_and_lower(block: &[u8], codes: &[u8; 256], y: &mut [f32; 256]) {
    let (d, dmin) = (f16_at(block, 0), f16_at(block, 2));
    fill_runs(y, codes, 32, |g| {
        let (a, b, c) = (block[4 + g % 4], block[8 + g % 4], block[12 + g % 4]);
        let (scale, min) = match g {
            ..4 => (a & 63, b & 63),
            _ => ((c & 15) + 16 * (a >> 6), (c >> 4) + 16 * (b >> 6)),
        };
        let (scale, min) = (d * f32::from(scale), dmin * f32::from(min));
        move |q| scale * f32::from(q) - min
    });
}

/// The codes' low nibbles and top pairs, a signed byte of scale for each 16, `d`.
pub fn q6_k(block: &[u8; 210], y: &mut [f32; 256]) {
    let d = f16_at(block, 208);
    let codes = join::<256>(planes(block, 4, 64), 4, planes(&block[128..], 2, 32));
    fill_runs(y, &codes, 16, |h| {
        let scale = d * f32::from(block[192 + h] as i8);
        move |q| scale * centered(q, 32)
    });
}

/// `d`, the scales' top pairs and low nibbles, then nibbles that index uneven levels.
pub fn iq4_xs(block: &[u8; 136], y: &mut [f32; 256]) {
    let d = f16_at(block, 0);
    for (g, y) in y.chunks_exact_mut(32).enumerate() {
        let scale = bits(u32_at(block, 4), 4 * g, 4) + 16 * bits(u16_at(block, 2), 2 * g, 2);
        fill_levels(y, &block[8 + 16 * g..][..16], d * centered(scale as u8, 32), &IQ4_VALUES);
    }
}
