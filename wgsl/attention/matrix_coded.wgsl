// A quantized operand's values for the matrix kernel.

// Four values, rounded once to f16, in the order 0, 2, 1, 3.
// `factors` is the block's scale, its factor multiplied by CODE_UNIT.
fn $halves(block: $Block, at: Quad, factors: vec2<f16>) -> vec4<f16> {
    let levels = code_halves($codes(block, at), $BIAS);
    if $HAS_OFFSET {
        return fma(levels, factors.xxxx, factors.yyyy);
    }
    return levels * factors.x;
}

// A bound on those factors and values. No level exceeds CODE_UNIT.
fn $bound(scale: Scale) -> f32 {
    return CODE_UNIT * abs(scale.factor) + abs(scale.offset);
}
