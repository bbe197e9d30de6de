//! Reading the fields and packed codes that several formats share.

use half::f16;

/// The `len` bits of `word` that start at bit `low`.
#[inline(always)]
pub fn bits(word: impl Into<u32>, low: usize, len: usize) -> usize {
    (word.into() as usize >> low) & ((1 << len) - 1)
}

#[inline(always)]
pub fn u16_at(block: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([block[at], block[at + 1]])
}

#[inline(always)]
pub fn u32_at(block: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([block[at], block[at + 1], block[at + 2], block[at + 3]])
}

#[inline(always)]
pub fn f16_at(block: &[u8], at: usize) -> f32 {
    f16::from_bits(u16_at(block, at)).to_f32_const()
}

/// `N` codes of `width` bits, stored in planes: each run of `run` bytes gives the lowest field of
/// every byte, then the next field of every byte, and so on.
#[inline(always)]
pub fn planes<const N: usize>(bytes: &[u8], width: usize, run: usize) -> [u8; N] {
    let mut codes = [0; N];
    for (codes, bytes) in codes.chunks_exact_mut(run * 8 / width).zip(bytes.chunks_exact(run)) {
        for (field, codes) in codes.chunks_exact_mut(run).enumerate() {
            for (code, byte) in codes.iter_mut().zip(bytes) {
                *code = (byte >> (width * field)) & ((1 << width) - 1);
            }
        }
    }
    codes
}

/// Joins codes that are stored in two parts, of which `low` has `width` bits.
#[inline(always)]
pub fn join<const N: usize>(mut low: [u8; N], width: usize, high: [u8; N]) -> [u8; N] {
    for (low, high) in low.iter_mut().zip(high) {
        *low |= high << width;
    }
    low
}

/// Sets each element from its code.
#[inline(always)]
pub fn fill(y: &mut [f32], codes: &[u8], element: impl Fn(u8) -> f32) {
    for (y, &code) in y.iter_mut().zip(codes) {
        *y = element(code);
    }
}

/// Sets the elements of each run of `len`, given the run's index, from their codes.
#[inline(always)]
pub fn fill_runs<F: Fn(u8) -> f32>(
    y: &mut [f32],
    codes: &[u8],
    len: usize,
    run: impl Fn(usize) -> F,
) {
    for (index, (y, codes)) in y.chunks_exact_mut(len).zip(codes.chunks_exact(len)).enumerate() {
        fill(y, codes, run(index));
    }
}

/// `code - zero` as a float.
#[inline(always)]
pub fn centered(code: u8, zero: i32) -> f32 {
    (i32::from(code) - zero) as f32
}

/// Sets elements from all the low nibbles of `bytes`, then from all the high ones.
#[inline(always)]
pub fn fill_nibbles(y: &mut [f32], bytes: &[u8], element: impl Fn(u8) -> f32) {
    let (low, high) = y.split_at_mut(bytes.len());
    for ((low, high), byte) in low.iter_mut().zip(high).zip(bytes) {
        (*low, *high) = (element(byte & 15), element(byte >> 4));
    }
}

/// Sets elements to `d` times the level that each nibble indexes.
#[inline(always)]
pub fn fill_levels(y: &mut [f32], nibbles: &[u8], d: f32, levels: &[i8; 16]) {
    let levels = levels.map(|level| d * f32::from(level));
    fill_nibbles(y, nibbles, |q| levels[usize::from(q)]);
}

/// For each byte, 1 or -1 for each of its bits, from the lowest. A set bit means negative.
pub static SIGNS: [[f32; 8]; 256] = {
    let mut signs = [[1.0; 8]; 256];
    let mut i = 0;
    while i < 256 * 8 {
        if (i / 8) >> (i % 8) & 1 == 1 {
            signs[i / 8][i % 8] = -1.0;
        }
        i += 1;
    }
    signs
};
