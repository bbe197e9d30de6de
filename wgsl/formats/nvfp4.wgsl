// NVFP4: 64 elements in 36 bytes.
//
//   0..4    a scale for each half-group: an unsigned F8_E4M3, in which 0x7F stands for zero
//   4..36   8 bytes a half-group; byte j: element j in the low nibble, element j + 8 in the high
//
//   value = scale / 2 * the codebook's level for the nibble

{% include "formats/families/levels.wgsl" %}

const $LARGEST_LEVEL = 12.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 4u;

fn $indices(block: $Block, at: Quad) -> u32 {
    let index = 4u * at.group + 2u * at.half + at.index % 2u;
    return nibbles($word(block, 4u, index), at.index / 2u);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    let code = byte_of($word(block, 0u, 0u), 2u * at.group + at.half);
    // As the bottom of an f16's exponent, the code has a 256th of its value.
    let factor = 128.0 * widen_f16((code & 0x7fu) << 7u).x;
    return Scale(select(factor, 0.0, code == 0x7fu), 0.0);
}
