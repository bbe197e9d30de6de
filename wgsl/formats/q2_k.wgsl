// Q2_K: 256 elements in 84 bytes.
//
//   0..16   a byte per half-group: s in the low nibble, m in the high
//   16..80  codes, in planes of bit pairs
//   80..82  d, f16
//   82..84  dmin, f16
//
//   value = d * s * code - dmin * m

{% include "lib/format.wgsl" %}

const $BIAS = 0.0;
const $LARGEST_LEVEL = 3.0;
const $HAS_OFFSET = true;
const $SCALE_QUADS = 4u;

fn $codes(block: $Block, at: Quad) -> u32 {
    return $bit_pairs(block, 16u, at);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    let both = $word(block, 0u, pair_number(at)) >> (16u * at.group_bits.x + 8u * at.half);
    let s = bit_field(both, 0u, 4u);
    let m = bit_field(both, 4u, 4u);
    return Scale($f16(block, 80u) * f32(s), -$f16(block, 82u) * f32(m));
}
