// What the encoders of the 32-element formats share. Signs are handled as bits, since a driver may
// ignore the sign of a zero, and ggml's bytes do not.
//
// Given  LEVEL_COUNT
// Needs  encode_finite

{% include "lib/unit.wgsl" %}
{% include "lib/finite.wgsl" %}
{% include "lib/narrow.wgsl" %}

// A code for each element, four to a word.
alias Codes = array<u32, 8>;

fn put_f16(offset: u32, value: u32) {
    put_u16(offset, narrow_f16(vec4(bitcast<f32>(value)), false).x);
}

fn reciprocal(d: f32) -> f32 {
    return select(1.0 / d, 0.0, d == 0.0);
}

// The bits of `b` if its magnitude is the larger, or else those of `a`.
fn stronger(a: u32, b: u32) -> u32 {
    return select(a, b, (b << 1u) > (a << 1u));
}

// The bits of the first element of the largest magnitude, or of +0 if all are zero.
fn peak_of(x: Unit) -> u32 {
    var peak = 0u;
    for (var i = 0u; i < 8u; i++) {
        let quad = bitcast<vec4<u32>>(x[i]);
        peak = stronger(peak, stronger(stronger(quad.x, quad.y), stronger(quad.z, quad.w)));
    }
    return peak;
}

// Byte j: element j in the low nibble, element j + 16 in the high.
fn put_nibbles(offset: u32, codes: Codes) {
    for (var i = 0u; i < 4u; i++) {
        put_word(offset + 4u * i, (codes[i] & 0x0f0f0f0fu) | ((codes[i + 4u] & 0x0f0f0f0fu) << 4u));
    }
}

// The codes of Q4_0 to Q5_1: a word of fifth bits if there are 32 levels, then the nibbles.
fn put_codes(offset: u32, codes: Codes) {
    if LEVEL_COUNT == 16u {
        put_nibbles(offset, codes);
        return;
    }
    var fifths = 0u;
    for (var i = 0u; i < 8u; i++) {
        // The product gathers bit 4 of each byte in the top four bits.
        fifths |= (((codes[i] & 0x10101010u) * 0x01020408u) >> 28u) << (4u * i);
    }
    put_word(offset, fifths);
    put_nibbles(offset + 4u, codes);
}

// Four positions on the scale of codes, rounded down.
fn codes_below(positions: vec4<f32>) -> u32 {
    return pack4xU8(min(vec4<u32>(positions), vec4(LEVEL_COUNT - 1u)));
}

// A block that holds a NaN or an infinity becomes a scale of NaN and zeros, which decode to NaNs.
fn encode(x: Unit) {
    encode_finite(x);
    var peak = 0u;
    for (var i = 0u; i < 8u; i++) {
        peak = max(peak, peak_bits(x[i]));
    }
    if !is_finite(peak) {
        encoded = array<u32, HALVES>();
        put_u16(0u, 0x7e00u);
    }
}
