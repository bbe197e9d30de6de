// Q1_0: 128 elements in 18 bytes.
//
//   0..2    d, f16
//   2..18   bit i: element i
//
//   value = d * (2 * bit - 1)

{% include "lib/format.wgsl" %}

const $BIAS = 1.0;
const $LARGEST_LEVEL = 1.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    return spread_bits($word(block, 2u, at.group) >> (4u * quad_number(at)), 1u);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 0u), 0.0);
}
