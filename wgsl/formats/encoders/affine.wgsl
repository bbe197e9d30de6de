// Q4_1 and Q5_1: the codes span the block's range.
//
// Given  LEVEL_COUNT

{% include "formats/encoders/blocks.wgsl" %}

// The bits of `b` if it is the lesser, or else those of `a`.
fn lesser(a: u32, b: u32) -> u32 {
    return select(a, b, rank(b) < rank(a));
}

// An integer that sorts as the float with these bits does. Both zeros give 0.
fn rank(bits: u32) -> i32 {
    let magnitude = i32(bits & 0x7fffffffu);
    return select(magnitude, -magnitude, bits >= 0x80000000u);
}

fn encode_finite(x: Unit) {
    var least = bitcast<u32>(x[0].x);
    var highs = x[0];
    for (var i = 0u; i < 8u; i++) {
        let quad = bitcast<vec4<u32>>(x[i]);
        least = lesser(least, lesser(lesser(quad.x, quad.y), lesser(quad.z, quad.w)));
        highs = max(highs, x[i]);
    }
    let low = bitcast<f32>(least);
    let high = max(max(highs.x, highs.y), max(highs.z, highs.w));
    let d = (high - low) / f32(LEVEL_COUNT - 1u);
    let r = reciprocal(d);
    var codes: Codes;
    for (var i = 0u; i < 8u; i++) {
        codes[i] = codes_below((x[i] - low) * r + 0.5);
    }
    put_f16(0u, bitcast<u32>(d) & 0x7fffffffu);
    put_f16(2u, least);
    put_codes(4u, codes);
}
