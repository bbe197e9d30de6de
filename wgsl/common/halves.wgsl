// Codes as f16, for cooperative matrices.

// The four bytes of `codes`, less `bias`, times the power of two `gain`, in the order 0, 2, 1, 3.
// A byte in the mantissa of 1024.0 adds exactly its value, so one bit operation converts two.
fn code_halves(codes: u32, bias: f32, gain: f32, two_1024s: u32) -> vec4<f16> {
    let even = bitcast<vec2<f16>>((codes & 0x00ff00ffu) | two_1024s);
    let odd = bitcast<vec2<f16>>(((codes >> 8u) & 0x00ff00ffu) | two_1024s);
    return fma(vec4(even, odd), vec4(f16(gain)), vec4(f16(-(1024.0 + bias) * gain)));
}
