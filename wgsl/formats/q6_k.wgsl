// Q6_K: 256 elements in 210 bytes.
//
//   0..128    the low four bits: each 64 bytes hold two groups in their low nibbles, then two in
//             their high
//   128..192  the top two bits, in planes of bit pairs
//   192..208  s, a signed byte per half-group
//   208..210  d, f16
//
//   value = d * s * (code - 32)

{% include "lib/format.wgsl" %}

const $BIAS = 32.0;
const $LARGEST_LEVEL = 32.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 4u;

fn $codes(block: $Block, at: Quad) -> u32 {
    let index = quad_number(at) + 16u * at.group_bits.z + 8u * at.group_bits.x;
    return nibbles($word(block, 0u, index), at.group_bits.y) | ($bit_pairs(block, 128u, at) << 4u);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    let four = $word(block, 192u, pair_number(at));
    let s = i32(four << (24u - 16u * at.group_bits.x - 8u * at.half)) >> 24u;
    return Scale($f16(block, 208u) * f32(s), 0.0);
}
