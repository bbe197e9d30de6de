// Q8_0: 32 elements in 34 bytes.
//
//   0..2    d, f16
//   2..34   a signed byte per element
//
//   value = d * byte

{% include "lib/format.wgsl" %}

const $BIAS = 128.0;
const $LARGEST_LEVEL = 128.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    return $word(block, 2u, quad_number(at)) ^ 0x80808080u;
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 0u), 0.0);
}
