// What every quantized format gains from its `codes`.

fn $levels(block: $Block, at: Quad) -> vec4<f32> {
    return vec4<f32>(bytes_of($codes(block, at))) - $BIAS;
}
