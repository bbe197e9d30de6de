// Q5_0: 32 elements in 22 bytes.
//
//   0..2    d, f16
//   2..6    bit i: the fifth bit of element i
//   6..22   byte j: element j in the low nibble, element j + 16 in the high
//
//   value = d * (code - 16)

{% include "lib/format.wgsl" %}

const $BIAS = 16.0;
const $LARGEST_LEVEL = 16.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    let fifth = spread_bits($word(block, 2u, 0u) >> (4u * quad_number(at)), 4u);
    return nibbles($word(block, 6u, at.index), at.half) | fifth;
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 0u), 0.0);
}
