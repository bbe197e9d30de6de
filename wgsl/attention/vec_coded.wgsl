// A quantized operand's values for the vec kernel.

// Converting an integer is slow, so each code is read as an f16: the subnormal `code * 2^-24`, or,
// where subnormals are lost, `1024 + code`. One multiply-add undoes that, and scales.
fn $floats(block: $Block, at: Quad) -> vec4<f32> {
    const EXPONENT = select(0x64006400u, 0u, KEEPS_F16_SUBNORMALS);
    const UNIT = select(1.0, 0x1p24f, KEEPS_F16_SUBNORMALS);
    const BIAS = $BIAS + select(1024.0, 0.0, KEEPS_F16_SUBNORMALS);
    let codes = $codes(block, at);
    let even = unpack2x16float((codes & 0x00ff00ffu) | EXPONENT);
    let odd = unpack2x16float(((codes >> 8u) & 0x00ff00ffu) | EXPONENT);
    let scale = $scale(block, at);
    return fma(vec4(even, odd).xzyw, vec4(scale.factor * UNIT), vec4(scale.offset - BIAS * scale.factor));
}
