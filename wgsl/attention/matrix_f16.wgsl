// An F16 operand's values for the matrix kernel. They cannot overflow, so their gain stays 1.

fn $halves(block: $Block, at: Quad, factors: vec2<f16>) -> vec4<f16> {
    return bitcast<vec4<f16>>($pairs(block, at));
}

// The size of the block's values, as far as its first two tell.
fn $bound(block: $Block, scale: Scale) -> f32 {
    let sizes = abs(bitcast<vec2<f16>>($pairs(block, Quad()).x));
    return f32(max(sizes.x, sizes.y));
}

fn $overflows(bound: f32) -> bool {
    return false;
}
