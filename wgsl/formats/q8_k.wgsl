// Q8_K: 256 elements in 292 bytes.
//
//   0..4      d, f32
//   4..260    a signed byte per element
//   260..292  sums of 16 codes, which decoding does not need
//
//   value = d * byte

{% include "lib/format.wgsl" %}

const $BIAS = 128.0;
const $LARGEST_LEVEL = 128.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    return $word(block, 4u, 8u * at.group + quad_number(at)) ^ 0x80808080u;
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale(bitcast<f32>($word(block, 0u, 0u)), 0.0);
}
