// Q5_1: 32 elements in 24 bytes.
//
//   0..2    d, f16
//   2..4    m, f16
//   4..8    bit i: the fifth bit of element i
//   8..24   byte j: element j in the low nibble, element j + 16 in the high
//
//   value = d * code + m

{% include "lib/format.wgsl" %}

const $BIAS = 0.0;
const $LARGEST_LEVEL = 31.0;
const $HAS_OFFSET = true;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    let fifth = spread_bits($word(block, 4u, 0u) >> (4u * quad_number(at)), 4u);
    return nibbles($word(block, 8u, at.index), at.half) | fifth;
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 0u), $f16(block, 2u));
}
