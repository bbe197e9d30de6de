// F32: IEEE single precision.

{% include "lib/format.wgsl" %}

fn $levels(block: $Block, at: Quad) -> vec4<f32> {
    let first = 4u * quad_number(at);
    return bitcast<vec4<f32>>(vec4(
        $word(block, 0u, first),
        $word(block, 0u, first + 1u),
        $word(block, 0u, first + 2u),
        $word(block, 0u, first + 3u),
    ));
}
