// BF16: the top 16 bits of an f32.

{% include "lib/format.wgsl" %}

fn $levels(block: $Block, at: Quad) -> vec4<f32> {
    let low = $word(block, 0u, 2u * quad_number(at));
    let high = $word(block, 0u, 2u * quad_number(at) + 1u);
    return bitcast<vec4<f32>>(vec4(low << 16u, low & 0xffff0000u, high << 16u, high & 0xffff0000u));
}
