// A plain operand's values for the vec kernel.

fn $floats(block: $Block, at: Quad) -> vec4<f32> {
    return $levels(block, at);
}
