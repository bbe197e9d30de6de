// The IQ1 lattice: vectors of eight trits, two bits each, which stand for -1, 0 and 1. A whole
// vector is shifted by 1/8, up or down.
//
//   value = d * (2s + 1) * (trit + shift)
//
// Levels count in eighths: -9, -1 and 7, or two more.

{% include "formats/families/lattice.wgsl" %}

const $BIAS = 9.0;
const $LARGEST_LEVEL = 9.0;
const $HAS_OFFSET = false;

// The first quad in the low nibbles and the second in the high, which halves the table.
alias $Entry = u32;

fn $expand(packed: u32) -> $Entry {
    return spread_pairs(packed) | (spread_pairs(packed >> 8u) << 4u);
}

// `down` has its lowest bit set where the shift is negative.
fn $vector_codes(index: u32, down: u32, at: Quad) -> u32 {
    return 8u * nibbles($entry(index), at.index % 2u) + (~down & 1u) * 0x02020202u;
}

fn $odd_scale(d: f32, s: u32) -> Scale {
    return Scale(d * 0.125 * f32(2u * (s & 7u) + 1u), 0.0);
}
