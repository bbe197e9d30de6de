// Q8_1: 32 elements in 36 bytes.
//
//   0..2    d, f16
//   2..4    d times the sum of the codes, which decoding does not need
//   4..36   a signed byte per element
//
//   value = d * byte

{% include "lib/format.wgsl" %}

const $BIAS = 128.0;
const $LARGEST_LEVEL = 128.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    return $word(block, 4u, quad_number(at)) ^ 0x80808080u;
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 0u), 0.0);
}
