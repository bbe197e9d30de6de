// Powers of two that bring values into f16's range.

{% include "lib/finite.wgsl" %}

// The bits of the largest finite magnitude in `values`.
fn finite_peak(values: vec4<f32>) -> u32 {
    let sizes = bitcast<vec4<u32>>(values) & vec4(0x7fffffffu);
    let finite = select(sizes, vec4(0u), sizes >= vec4(INFINITY_BITS));
    return max(max(finite.x, finite.y), max(finite.z, finite.w));
}

// The gain that brings the magnitude with the bits `peak` to between 2^exponent and twice that, and
// its inverse. Both are normal, so the very least magnitudes fall short.
fn gains_for(peak: u32, exponent: u32) -> vec2<f32> {
    let biased = clamp(254u + exponent - (peak >> 23u), 1u, 253u);
    return bitcast<vec2<f32>>(vec2(biased, 254u - biased) << vec2(23u));
}
