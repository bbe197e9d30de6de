// A quantized operand's values for the matrix kernel.

// Four values times `gain`, a power of two, rounded once to f16, in the order 0, 2, 1, 3.
fn $halves(block: $Block, at: Quad, gain: f32) -> vec4<f16> {
    let scale = $scale(block, at);
    let levels = code_halves($codes(block, at), $BIAS, gain, params.two_1024s);
    if $HAS_OFFSET {
        return fma(levels, vec4(f16(scale.factor)), vec4(f16(scale.offset * gain)));
    }
    return levels * f16(scale.factor);
}

// No cache format has a level beyond 128.
fn $bound(block: $Block, at: Quad) -> f32 {
    let scale = $scale(block, at);
    return 128.0 * abs(scale.factor) + abs(scale.offset);
}
