// Codes as f16, for cooperative matrices.

// What `code_halves` divides by.
const CODE_UNIT = 512.0;

// The four bytes of `codes`, less `bias`, over CODE_UNIT, in the order 0, 2, 1, 3. All is exact.
// A byte read as an f16 is the subnormal `byte * 2^-24`, so one bit operation converts two.
fn code_halves(codes: u32, bias: f32) -> vec4<f16> {
    let even = bitcast<vec2<f16>>(codes & 0x00ff00ffu);
    let odd = bitcast<vec2<f16>>((codes >> 8u) & 0x00ff00ffu);
    return fma(vec4(even, odd), vec4(f16(0x1p24f / CODE_UNIT)), vec4(f16(-bias / CODE_UNIT)));
}
