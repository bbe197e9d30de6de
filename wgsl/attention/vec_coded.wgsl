// A quantized operand's values for the vec kernel.

// Converting an integer is slow, so each code is placed in the mantissa of the f16 1024.0. One
// multiply-add then takes the 1024 away, and scales. Both of its products are exact.
fn $floats(block: $Block, at: Quad) -> vec4<f32> {
    let codes = $codes(block, at);
    let even = unpack2x16float((codes & 0x00ff00ffu) | params.two_1024s);
    let odd = unpack2x16float(((codes >> 8u) & 0x00ff00ffu) | params.two_1024s);
    let scale = $scale(block, at);
    let shift = scale.offset - (1024.0 + $BIAS) * scale.factor;
    return fma(vec4(even, odd).xzyw, vec4(scale.factor), vec4(shift));
}
