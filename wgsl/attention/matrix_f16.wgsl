// An F16 operand's values for the matrix kernel. They cannot overflow, so their gain stays 1.

fn $halves(block: $Block, at: Quad, factors: vec2<f16>) -> vec4<f16> {
    return bitcast<vec4<f16>>($pairs(block, at));
}

fn $bound(scale: Scale) -> f32 {
    return 0.0;
}
