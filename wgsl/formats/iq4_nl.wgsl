// IQ4_NL: 32 elements in 18 bytes, laid out as in Q4_0.
//
//   value = d * the codebook's level for the nibble

{% include "formats/families/levels.wgsl" %}

const $LARGEST_LEVEL = 127.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $indices(block: $Block, at: Quad) -> u32 {
    return nibbles($word(block, 2u, at.index), at.half);
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 0u), 0.0);
}
