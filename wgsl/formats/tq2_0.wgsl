// TQ2_0: 256 elements in 66 bytes.
//
//   0..64   codes, in planes of bit pairs
//   64..66  d, f16
//
//   value = d * (code - 1)

{% include "lib/format.wgsl" %}

const $BIAS = 1.0;
const $LARGEST_LEVEL = 2.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    return $bit_pairs(block, 0u, at);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 64u), 0.0);
}
