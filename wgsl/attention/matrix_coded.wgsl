// A quantized operand's values for the matrix kernel.

// Four values, rounded to f16, in the order 0, 2, 1, 3.
// `factors` is the block's scale, its factor multiplied by CODE_UNIT.
fn $halves(block: $Block, at: Quad, factors: vec2<f16>) -> vec4<f16> {
    let levels = code_halves($codes(block, at), $BIAS);
    if $HAS_OFFSET {
        return fma(levels, factors.xxxx, factors.yyyy);
    }
    return levels * factors.x;
}

// A bound on the magnitudes of the block's values, and of the products that make them.
fn $bound(block: $Block, scale: Scale) -> f32 {
    return $LARGEST_LEVEL * abs(scale.factor) + abs(scale.offset);
}

// Whether blocks under such a bound may have a factor or a value beyond f16's range.
fn $overflows(bound: f32) -> bool {
    return bound * (CODE_UNIT / $LARGEST_LEVEL) > 65504.0;
}
