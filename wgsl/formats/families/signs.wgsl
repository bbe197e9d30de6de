// What IQ2 and IQ3 share: a lattice of magnitudes, and a sign bit for each element.

const $BIAS = 64.0;
const $HAS_OFFSET = false;

// The codes for four magnitudes below 64, negated where the low four bits of `signs` are set.
fn $with_signs(magnitudes: u32, signs: u32) -> u32 {
    let negative = spread_bits(signs, 0u);
    return ((magnitudes | 0x40404040u) ^ (negative * 127u)) + negative;
}

// A quad's signs, from the low seven bits of `stored`. The vector's eighth sign makes them even.
fn $even_signs(stored: u32, at: Quad) -> u32 {
    let seven = stored & 127u;
    return (seven | (countOneBits(seven) << 7u)) >> (4u * (at.index % 2u));
}

// The scale that both families use: d * (2s + 1) * unit, for the low nibble of `s`.
fn $odd_scale(block: $Block, s: u32, unit: f32) -> Scale {
    return Scale($f16(block, 0u) * unit * f32(2u * (s & 15u) + 1u), 0.0);
}
