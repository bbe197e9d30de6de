// IQ3_XXS: 256 elements in 98 bytes. See `families/iq3.wgsl`.
//
//   0..2    d, f16
//   2..66   an index byte per quad
//   66..98  4 bytes a group: 7 sign bits for every 8 elements, then s
//
//   value = d * (2s + 1) / 4 * magnitude, with its sign

{% include "formats/families/iq3.wgsl" %}

const $SCALE_QUADS = 8u;

// The magnitudes are 4, 12 and so on to 52, and then 62.
fn $expand(packed: u32) -> $Entry {
    let fields = $fields(packed);
    return 0x04040404u + 8u * fields + (((fields + 0x01010101u) >> 2u) & 0x02020202u);
}

fn $codes(block: $Block, at: Quad) -> u32 {
    let signs = $word(block, 66u, at.group) >> (7u * vector_number(at));
    return $with_signs($entry($index_byte(block, at)), $even_signs(signs, at));
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return $odd_scale(block, $word(block, 66u, at.group) >> 28u, 0.25);
}
