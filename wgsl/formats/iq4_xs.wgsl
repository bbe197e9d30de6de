// IQ4_XS: 256 elements in 136 bytes.
//
//   0..2    d, f16
//   2..4    the top two bits of each group's s
//   4..8    its low four bits
//   8..136  16 bytes a group, laid out as in Q4_0
//
//   value = d * (s - 32) * the codebook's level for the nibble

{% include "formats/families/levels.wgsl" %}

const $LARGEST_LEVEL = 127.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $indices(block: $Block, at: Quad) -> u32 {
    return nibbles($word($after(block, 16u * at.group), 8u, at.index), at.half);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    let low = bit_field($word(block, 4u, 0u), 4u * at.group, 4u);
    let top = bit_field($u16(block, 2u), 2u * at.group, 2u);
    return Scale($f16(block, 0u) * (f32(low | (top << 4u)) - 32.0), 0.0);
}
