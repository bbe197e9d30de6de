// Q4_0: 32 elements in 18 bytes.
//
//   0..2    d, f16
//   2..18   byte j: element j in the low nibble, element j + 16 in the high
//
//   value = d * (nibble - 8)

{% include "lib/format.wgsl" %}

const $BIAS = 8.0;
const $LARGEST_LEVEL = 8.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    return nibbles($word(block, 2u, at.index), at.half);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 0u), 0.0);
}
