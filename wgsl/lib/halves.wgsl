// Turning a quantized format's codes into f16, times a gain that keeps them in its range.

{% include "lib/decoder.wgsl" %}
{% include "lib/matrices.wgsl" %}

// A scale's factor and offset, as `halves` takes them.
fn $half_scale(scale: Scale, gain: f32) -> vec2<f16> {
    return vec2<f16>(vec2(scale.factor * CODE_UNIT, scale.offset) * gain);
}

// The elements of a quad, in the order 0, 2, 1, 3.
fn $halves(codes: u32, scale: vec2<f16>) -> vec4<f16> {
    let levels = code_halves(codes, $BIAS);
    if $HAS_OFFSET {
        return fma(levels, scale.xxxx, scale.yyyy);
    }
    return levels * scale.x;
}

// A bound on the magnitude of the elements. It covers the product as well as the sum, since an f16 `fma` may round both.
fn $bound(scale: Scale) -> f32 {
    if $HAS_OFFSET {
        return $LARGEST_LEVEL * abs(scale.factor) + abs(scale.offset);
    }
    return $LARGEST_LEVEL * abs(scale.factor);
}

// Whether such a bound, times the gain, is too large. One of up to 127 never is.
fn $overflows(bound: f32) -> bool {
    return bound * (CODE_UNIT / $LARGEST_LEVEL) > LARGEST_F16;
}
