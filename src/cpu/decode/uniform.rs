//! Formats with one scale `d` for a block, and in some an offset `m`.

use super::fields::{
    SIGNS, bits, centered, f16_at, fill, fill_levels, fill_nibbles, join, planes, u16_at, u32_at,
};
use crate::format::codebook::IQ4_VALUES;

/// `d`, then a bit for each element, set for `d` and clear for `-d`.
pub fn q1_0(block: &[u8; 18], y: &mut [f32; 128]) {
    let d = f16_at(block, 0);
    for (y, byte) in y.as_chunks_mut().0.iter_mut().zip(&block[2..]) {
        *y = SIGNS[usize::from(!byte)].map(|sign| d * sign);
    }
}

/// `d`, then four neighbouring codes in each byte.
pub fn q2_0(block: &[u8; 18], y: &mut [f32; 64]) {
    let d = f16_at(block, 0);
    let levels = [-1.0, 0.0, 1.0, 2.0].map(|level| d * level);
    for (y, &byte) in y.as_chunks_mut().0.iter_mut().zip(&block[2..]) {
        *y = [0, 2, 4, 6].map(|low| levels[bits(byte, low, 2)]);
    }
}

/// `d`, then nibbles.
pub fn q4_0(block: &[u8; 18], y: &mut [f32; 32]) {
    let d = f16_at(block, 0);
    fill_nibbles(y, &block[2..], |q| d * centered(q, 8));
}

/// `d`, `m`, then nibbles.
pub fn q4_1(block: &[u8; 20], y: &mut [f32; 32]) {
    let (d, m) = (f16_at(block, 0), f16_at(block, 2));
    fill_nibbles(y, &block[4..], |q| d * f32::from(q) + m);
}

/// `d`, then five-bit codes.
pub fn q5_0(block: &[u8; 22], y: &mut [f32; 32]) {
    let d = f16_at(block, 0);
    fill(y, &five_bit_codes(&block[2..]), |q| d * centered(q, 16));
}

/// `d`, `m`, then five-bit codes.
pub fn q5_1(block: &[u8; 24], y: &mut [f32; 32]) {
    let (d, m) = (f16_at(block, 0), f16_at(block, 2));
    fill(y, &five_bit_codes(&block[4..]), |q| d * f32::from(q) + m);
}

/// 32 top bits in the order of their elements, then the low nibbles.
#[inline(always)]
fn five_bit_codes(bytes: &[u8]) -> [u8; 32] {
    let mut top = [0; 32];
    for (half, top) in top.chunks_exact_mut(16).enumerate() {
        for (i, top) in top.iter_mut().enumerate() {
            *top = u8::from(u16_at(bytes, 2 * half) & (1 << i) != 0);
        }
    }
    join(planes(&bytes[4..], 4, 16), 4, top)
}

/// `d`, then signed bytes.
pub fn q8_0(block: &[u8; 34], y: &mut [f32; 32]) {
    signed_bytes(y, &block[2..], f16_at(block, 0));
}

/// `d`, a sum that decoding does not need, then signed bytes.
pub fn q8_1(block: &[u8; 36], y: &mut [f32; 32]) {
    signed_bytes(y, &block[4..], f16_at(block, 0));
}

/// `d` as an f32, signed bytes, then sums that decoding does not need.
pub fn q8_k(block: &[u8; 292], y: &mut [f32; 256]) {
    signed_bytes(y, &block[4..260], f32::from_bits(u32_at(block, 0)));
}

#[inline(always)]
fn signed_bytes(y: &mut [f32], codes: &[u8], d: f32) {
    fill(y, codes, |q| d * f32::from(q as i8));
}

/// Runs of 32 and 16 bytes with five ternary digits each, 4 bytes with four, then `d`.
pub fn tq1_0(block: &[u8; 54], y: &mut [f32; 256]) {
    let d = f16_at(block, 52);
    ternary_digits(&mut y[..160], &block[..32], d);
    ternary_digits(&mut y[160..240], &block[32..48], d);
    ternary_digits(&mut y[240..], &block[48..52], d);
}

/// A byte is a fraction in base 3. Multiplying it by 3 shifts out its leading digit.
#[inline(always)]
fn ternary_digits(y: &mut [f32], bytes: &[u8], d: f32) {
    for (y, power) in y.chunks_exact_mut(bytes.len()).zip([1, 3, 9, 27, 81]) {
        let digit = |byte: u8| ((3 * u16::from(byte.wrapping_mul(power))) >> 8) as u8;
        fill(y, bytes, |byte| d * centered(digit(byte), 1));
    }
}

/// Two-bit codes, then `d`.
pub fn tq2_0(block: &[u8; 66], y: &mut [f32; 256]) {
    let d = f16_at(block, 64);
    fill(y, &planes::<256>(block, 2, 32), |q| d * centered(q, 1));
}

/// `d`, then nibbles that index uneven levels.
pub fn iq4_nl(block: &[u8; 18], y: &mut [f32; 32]) {
    fill_levels(y, &block[2..], f16_at(block, 0), &IQ4_VALUES);
}
