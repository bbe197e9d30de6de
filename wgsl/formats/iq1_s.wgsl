// IQ1_S: 256 elements in 50 bytes. See `families/iq1.wgsl`.
//
//   0..2    d, f16
//   2..34   the low byte of each vector's index
//   34..50  16 bits a group: the top three bits of four indices, then s, then the shift's sign

{% include "formats/families/iq1.wgsl" %}

const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    let low = $word_byte(block, 2u, at.group, vector_number(at));
    let rest = $u16(block, 34u + 2u * at.group);
    return $vector_codes(low | (bit_field(rest, 3u * vector_number(at), 3u) << 8u), rest >> 15u, at);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return $odd_scale($f16(block, 0u), $u16(block, 34u + 2u * at.group) >> 12u);
}
