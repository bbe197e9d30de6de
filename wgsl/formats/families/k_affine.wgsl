// What Q4_K and Q5_K share: their first 16 bytes, and the order of their nibbles.
//
//   0..2    d, f16
//   2..4    dmin, f16
//   4..8    byte g: s of group g in six bits, then the top two bits of s of group g + 4
//   8..12   the same for m
//   12..16  byte g: the low four bits of s, then of m, of group g + 4
//
//   value = d * s * code - dmin * m

{% include "lib/format.wgsl" %}

const $BIAS = 0.0;
const $HAS_OFFSET = true;
const $SCALE_QUADS = 8u;

// From 128 bytes in which each 32 hold a group in their low nibbles and the next in their high.
fn $low_nibbles(block: $Block, field: u32, at: Quad) -> u32 {
    let line = $after(block, 32u * pair_number(at) + 16u * at.half);
    return nibbles($word(line, field, at.index), at.group_bits.x);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    let first = vec2($word(block, 4u, 0u), $word(block, 8u, 0u));
    let rest = $word(block, 12u, 0u);
    let later = vec2(nibbles(rest, 0u), nibbles(rest, 1u)) | ((first >> vec2(2u)) & vec2(0x30303030u));
    let both = (select(first, later, at.group_bits.z != 0u) >> vec2(16u * at.group_bits.y + 8u * at.group_bits.x)) & vec2(63u);
    return Scale($f16(block, 0u) * f32(both.x), -$f16(block, 2u) * f32(both.y));
}
