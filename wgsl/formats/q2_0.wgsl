// Q2_0: 64 elements in 18 bytes.
//
//   0..2    d, f16
//   2..18   two bits an element, in order
//
//   value = d * (code - 1)

{% include "lib/format.wgsl" %}

const $BIAS = 1.0;
const $LARGEST_LEVEL = 2.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    return spread_pairs($word(block, 2u, 2u * at.group + at.half) >> (8u * at.index));
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 0u), 0.0);
}
