//! Formats that store indices of lattice vectors.
//!
//! A block is 8 groups `g` of 4 vectors `k` of 8 elements. A group, or each half of it, has an odd
//! integer scale that multiplies the block's `d`.

use std::sync::LazyLock;

use super::fields::{SIGNS, bits, f16_at, u16_at, u32_at};
use crate::format::codebook;

type Vectors<const N: usize> = LazyLock<Vec<[f32; N]>>;

static IQ1: Vectors<8> = LazyLock::new(|| codebook::IQ1.vectors());
static IQ2_XXS: Vectors<8> = LazyLock::new(|| codebook::IQ2_XXS.vectors());
static IQ2_XS: Vectors<8> = LazyLock::new(|| codebook::IQ2_XS.vectors());
static IQ2_S: Vectors<8> = LazyLock::new(|| codebook::IQ2_S.vectors());
static IQ3_XXS: Vectors<4> = LazyLock::new(|| codebook::IQ3_XXS.vectors());
static IQ3_S: Vectors<4> = LazyLock::new(|| codebook::IQ3_S.vectors());

/// `d`, the low index bytes, then a u16 a group: four index tops, the scale, the shift's sign.
pub fn iq1_s(block: &[u8; 50], y: &mut [f32; 256]) {
    let (d, vectors) = (f16_at(block, 0), &IQ1[..]);
    each_vector(y, |g, k| {
        let word = u16_at(block, 34 + 2 * g);
        let index = usize::from(block[2 + 4 * g + k]) + 256 * bits(word, 3 * k, 3);
        shifted(d * odd(bits(word, 12, 3)), vectors[index], bits(word, 15, 1))
    });
}

/// The low index bytes, a nibble a vector (the index's top, the shift's sign), then four u16, each
/// with four scales and a nibble of `d`.
pub fn iq1_m(block: &[u8; 56], y: &mut [f32; 256]) {
    let d = [block[49] >> 4 | block[51] & 0xF0, block[53] >> 4 | block[55] & 0xF0];
    let (d, vectors) = (f16_at(&d, 0), &IQ1[..]);
    each_vector(y, |g, k| {
        let (half, low) = (2 * g + k / 2, 4 * (k % 2));
        let index = usize::from(block[4 * g + k]) + 256 * bits(block[32 + half], low, 3);
        let scale = bits(u16_at(block, 48 + 2 * (g / 2)), 3 * (half % 4), 3);
        shifted(d * odd(scale), vectors[index], bits(block[32 + half], low + 3, 1))
    });
}

/// `d`, then for each group four index bytes and a u32 of four sign fields and the scale.
pub fn iq2_xxs(block: &[u8; 66], y: &mut [f32; 256]) {
    let (d, vectors) = (0.125 * f16_at(block, 0), &IQ2_XXS[..]);
    each_vector(y, |g, k| {
        let word = u32_at(block, 6 + 8 * g);
        let vector = vectors[usize::from(block[2 + 8 * g + k])];
        signed(d * odd(bits(word, 28, 4)), vector, with_parity(bits(word, 7 * k, 7)))
    });
}

/// `d`, a u16 of index and signs for each vector, then a nibble of scale for each half-group.
pub fn iq2_xs(block: &[u8; 74], y: &mut [f32; 256]) {
    let (d, vectors) = (0.125 * f16_at(block, 0), &IQ2_XS[..]);
    each_vector(y, |g, k| {
        let word = u16_at(block, 2 + 8 * g + 2 * k);
        let scale = bits(block[66 + g], 4 * (k / 2), 4);
        signed(d * odd(scale), vectors[bits(word, 0, 9)], with_parity(bits(word, 9, 7)))
    });
}

/// `d`, the low index bytes, sign bytes, index tops, then a nibble of scale for each half-group.
pub fn iq2_s(block: &[u8; 82], y: &mut [f32; 256]) {
    let (d, vectors) = (0.125 * f16_at(block, 0), &IQ2_S[..]);
    each_vector(y, |g, k| {
        let index = usize::from(block[2 + 4 * g + k]) + 256 * bits(block[66 + g], 2 * k, 2);
        let scale = bits(block[74 + g], 4 * (k / 2), 4);
        signed(d * odd(scale), vectors[index], block[34 + 4 * g + k])
    });
}

/// `d`, an index byte for every four elements, then a u32 a group of four sign fields and the scale.
pub fn iq3_xxs(block: &[u8; 98], y: &mut [f32; 256]) {
    let (d, vectors) = (0.25 * f16_at(block, 0), &IQ3_XXS[..]);
    each_vector(y, |g, k| {
        let word = u32_at(block, 66 + 4 * g);
        let quad = |i: usize| vectors[usize::from(block[2 + 8 * g + i])];
        let vector = bytemuck::cast([quad(2 * k), quad(2 * k + 1)]);
        signed(d * odd(bits(word, 28, 4)), vector, with_parity(bits(word, 7 * k, 7)))
    });
}

/// `d`, a low index byte for every four elements, index tops, sign bytes, a nibble of scale a group.
pub fn iq3_s(block: &[u8; 110], y: &mut [f32; 256]) {
    let (d, vectors) = (f16_at(block, 0), &IQ3_S[..]);
    each_vector(y, |g, k| {
        let index = |i: usize| usize::from(block[2 + 8 * g + i]) + 256 * bits(block[66 + g], i, 1);
        let vector = bytemuck::cast([vectors[index(2 * k)], vectors[index(2 * k + 1)]]);
        signed(d * odd(bits(u32_at(block, 106), 4 * g, 4)), vector, block[74 + 4 * g + k])
    });
}

#[inline(always)]
fn each_vector(y: &mut [f32; 256], vector: impl Fn(usize, usize) -> [f32; 8]) {
    for (g, group) in y.chunks_exact_mut(32).enumerate() {
        for (k, y) in group.as_chunks_mut().0.iter_mut().enumerate() {
            *y = vector(g, k);
        }
    }
}

#[inline(always)]
fn odd(scale: usize) -> f32 {
    f32::from(2 * scale as u8 + 1)
}

/// Seven stored signs, and an eighth that makes the number of negative ones even.
#[inline(always)]
fn with_parity(signs: usize) -> u8 {
    (signs as u32 | (signs as u8).count_ones() << 7) as u8
}

#[inline(always)]
fn signed(scale: f32, magnitudes: [f32; 8], signs: u8) -> [f32; 8] {
    std::array::from_fn(|j| scale * magnitudes[j] * SIGNS[usize::from(signs)][j])
}

/// IQ1 moves a whole vector up or down by an eighth.
#[inline(always)]
fn shifted(scale: f32, vector: [f32; 8], down: usize) -> [f32; 8] {
    let shift = [0.125, -0.125][down];
    vector.map(|level| scale * (level + shift))
}
