// IQ2_S: 256 elements in 82 bytes. See `families/iq2.wgsl`.
//
//   0..2    d, f16
//   2..34   the low byte of each vector's index
//   34..66  a sign bit per element
//   66..74  the top two bits of each index
//   74..82  s, a nibble per half-group

{% include "formats/families/iq2.wgsl" %}

const $SCALE_QUADS = 4u;

fn $codes(block: $Block, at: Quad) -> u32 {
    let low = $word_byte(block, 2u, at.group, vector_number(at));
    let top = bit_field($u8(block, 66u, at.group), 2u * vector_number(at), 2u);
    return $vector_codes(low | (top << 8u), $stored_signs(block, 34u, at), at);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return $odd_scale(block, $u8(block, 74u, at.group) >> (4u * at.half), 0.125);
}
