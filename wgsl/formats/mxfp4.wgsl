// MXFP4: 32 elements in 17 bytes.
//
//   0..1    e
//   1..17   nibbles, laid out as in Q4_0
//
//   value = 2^(e - 128) * the codebook's level for the nibble
//
// Needs  $levels

{% include "formats/families/levels.wgsl" %}

const $LARGEST_LEVEL = 12.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $indices(block: $Block, at: Quad) -> u32 {
    return nibbles($word(block, 1u, at.index), at.half);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    let e = $u8(block, 0u, 0u);
    return Scale(bitcast<f32>(select((e - 1u) << 23u, 0x00200000u << e, e < 2u)), 0.0);
}

// The two least scales are subnormal, and a device may flush them even where the value is normal.
// So e goes straight into the exponent, which stops at that of an infinity.
fn $values(block: $Block, at: Quad) -> vec4<f32> {
    let levels = bitcast<vec4<u32>>($levels(block, at));
    let e = $u8(block, 0u, 0u);
    let magnitudes = levels & vec4(0x7fffffffu);
    let normal = magnitudes >= vec4((129u - min(e, 2u)) << 23u);
    let scaled = min(magnitudes + ((e - 128u) << 23u), vec4(0x7f800000u));
    return bitcast<vec4<f32>>(select(vec4(0u), scaled | (levels ^ magnitudes), normal));
}
