// What IQ2 and IQ3 share: a lattice of magnitudes, and a sign bit for each element.

{% include "lib/format.wgsl" %}

const $BIAS = 64.0;
const $LARGEST_LEVEL = 62.0;
const $HAS_OFFSET = false;

// The codes for four magnitudes below 64, negated where a byte of `negative` is 1.
fn $with_signs(magnitudes: u32, negative: u32) -> u32 {
    return ((magnitudes | 0x40404040u) ^ (negative * 127u)) + negative;
}

// A quad's signs, a byte each, from the low seven bits of `stored`. The eighth sign of the vector
// makes the number of negatives even. One product spreads the bits of both quads.
fn $even_signs(stored: u32, at: Quad) -> u32 {
    let seven = stored & 127u;
    let spread = seven * 0x00204081u + (countOneBits(seven) << 28u);
    return (spread >> (4u * (at.index % 2u))) & 0x01010101u;
}

// A quad's signs, a byte each, from a field with a bit for every element.
fn $stored_signs(block: $Block, field: u32, at: Quad) -> u32 {
    let signs = $word_byte(block, field, at.group, vector_number(at));
    return spread_bits(signs >> (4u * (at.index % 2u)), 0u);
}

// The scale that both families use: d * (2s + 1) * unit, for the low nibble of `s`.
fn $odd_scale(block: $Block, s: u32, unit: f32) -> Scale {
    return Scale($f16(block, 0u) * unit * f32(2u * (s & 15u) + 1u), 0.0);
}
