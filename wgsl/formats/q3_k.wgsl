// Q3_K: 256 elements in 110 bytes.
//
//   0..32     byte j, bit g: the top bit of element 32g + j
//   32..96    the low two bits, in planes of bit pairs
//   96..104   byte h % 8, nibble h / 8: the low four bits of s for half-group h
//   104..108  byte h % 4, bit pair h / 4: its top two bits
//   108..110  d, f16
//
//   value = d * (s - 32) * (code - 4)

{% include "lib/format.wgsl" %}

const $BIAS = 4.0;
const $LARGEST_LEVEL = 4.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 4u;

fn $codes(block: $Block, at: Quad) -> u32 {
    let top = ($word(block, 0u, quad_number(at)) >> at.group) & 0x01010101u;
    return $bit_pairs(block, 32u, at) | (top << 2u);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    // Half-group h is byte h % 4 of the words that hold four scales each.
    let byte = 2u * at.group_bits.x + at.half;
    let low = bit_field($word_byte(block, 96u, at.group_bits.y, byte), 4u * at.group_bits.z, 4u);
    let s = low | (bit_field($word_byte(block, 104u, 0u, byte), 2u * pair_number(at), 2u) << 4u);
    return Scale($f16(block, 108u) * (f32(s) - 32.0), 0.0);
}
