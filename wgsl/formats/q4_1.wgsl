// Q4_1: 32 elements in 20 bytes.
//
//   0..2    d, f16
//   2..4    m, f16
//   4..20   byte j: element j in the low nibble, element j + 16 in the high
//
//   value = d * nibble + m

{% include "lib/format.wgsl" %}

const $BIAS = 0.0;
const $LARGEST_LEVEL = 15.0;
const $HAS_OFFSET = true;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    return nibbles($word(block, 4u, at.index), at.half);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 0u), $f16(block, 2u));
}
