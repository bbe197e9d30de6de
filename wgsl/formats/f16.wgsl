// F16: IEEE half precision.

{% include "lib/format.wgsl" %}

fn $pairs(block: $Block, at: Quad) -> vec2<u32> {
    let first = 2u * quad_number(at);
    return vec2($word(block, 0u, first), $word(block, 0u, first + 1u));
}

fn $levels(block: $Block, at: Quad) -> vec4<f32> {
    let pairs = $pairs(block, at);
    return vec4(widen_f16(pairs.x), widen_f16(pairs.y));
}
