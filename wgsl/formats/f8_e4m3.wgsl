// F8_E4M3: a sign, 4 bits of exponent with a bias of 7, and 3 of mantissa. There is no infinity,
// and all ones is a NaN.
//
// Moved to the bottom of an f16's exponent, a code has a 256th of its value, subnormal or not.

{% include "lib/format.wgsl" %}

// The codes in bytes 0 and 2.
fn $pair(codes: u32) -> vec2<f32> {
    let magnitudes = codes & 0x007f007fu;
    let nans = (magnitudes + 0x00010001u) & 0x00800080u;
    return 256.0 * widen_f16(((magnitudes | nans) << 7u) | ((codes & 0x00800080u) << 8u));
}

fn $levels(block: $Block, at: Quad) -> vec4<f32> {
    let codes = $word(block, 0u, quad_number(at));
    return vec4($pair(codes), $pair(codes >> 8u)).xzyw;
}
