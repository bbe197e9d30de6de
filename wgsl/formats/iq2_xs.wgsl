// IQ2_XS: 256 elements in 74 bytes. See `families/iq2.wgsl`.
//
//   0..2    d, f16
//   2..66   16 bits a vector: a 9-bit index, then 7 sign bits
//   66..74  s, a nibble per half-group

{% include "formats/families/iq2.wgsl" %}

const $SCALE_QUADS = 4u;

fn $codes(block: $Block, at: Quad) -> u32 {
    let vector = $word(block, 2u, 2u * at.group + at.half) >> (16u * (at.index / 2u));
    return $vector_codes(vector & 511u, $even_signs(vector >> 9u, at), at);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return $odd_scale(block, $u8(block, 66u, at.group) >> (4u * at.half), 0.125);
}
