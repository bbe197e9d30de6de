// IQ2_XXS: 256 elements in 66 bytes. See `families/iq2.wgsl`.
//
//   0..2    d, f16
//   2..66   8 bytes a group: an index byte for each vector, then 7 sign bits for each, then s

{% include "formats/families/iq2.wgsl" %}

const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    let index = $word_byte(block, 2u, 2u * at.group, vector_number(at));
    let signs = $word(block, 2u, 2u * at.group + 1u) >> (7u * vector_number(at));
    return $vector_codes(index, $even_signs(signs, at), at);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return $odd_scale(block, $word(block, 2u, 2u * at.group + 1u) >> 28u, 0.125);
}
