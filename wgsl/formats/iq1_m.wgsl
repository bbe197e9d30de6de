// IQ1_M: 256 elements in 56 bytes. See `families/iq1.wgsl`.
//
//   0..32   the low byte of each vector's index
//   32..48  a nibble a vector: the top three bits of its index, then the shift's sign
//   48..56  four times 16 bits: the 3-bit s of four half-groups, then a nibble of d, an f16

{% include "formats/families/iq1.wgsl" %}

const $SCALE_QUADS = 4u;

fn $codes(block: $Block, at: Quad) -> u32 {
    let low = $word_byte(block, 0u, at.group, vector_number(at));
    let rest = $word(block, 32u, at.group / 2u) >> (16u * (at.group % 2u) + 4u * vector_number(at));
    return $vector_codes(low | ((rest & 7u) << 8u), rest >> 3u, at);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    let words = vec2($word(block, 48u, 0u), $word(block, 48u, 1u));
    let tops = ((words.x >> 12u) & 0x000f000fu) | ((words.y >> 4u) & 0x0f000f00u);
    let d = widen_f16(tops | (tops >> 12u)).x;
    let four = select(words.x, words.y, at.group >= 4u) >> (16u * (at.group / 2u % 2u));
    return $odd_scale(d, four >> (6u * (at.group % 2u) + 3u * at.half));
}
