// Turning one group of a block into f16, for `stage_tile.wgsl`.
//
//   stage_group(block, group, position, gain) -> f32   stages the values times `gain`, and returns
//                                                      a bound on their magnitude before the gain
//   stage_group_residuals(block, group, position, gain)
//   overflows(bound) -> bool                           whether such a bound, times the gain, is too
//                                                      large, so that a smaller gain must be tried
//
// Given  $SLICE_QUADS

{% include "lib/decoder.wgsl" %}
{% include "lib/matrices.wgsl" %}

const $GROUP_QUADS = min($SLICE_QUADS, 8u);

{% if operand.QUANTIZED %}
{% include "lib/halves.wgsl" %}

fn $stage_group(block: $Block, group: u32, position: u32, gain: f32) -> f32 {
    let scales = array($scale(block, quad_at(group, 0u, 0u)), $scale(block, quad_at(group, u32($SCALE_QUADS == 4u), 0u)));
    let first = $half_scale(scales[0], gain);
    let second = $half_scale(scales[1], gain);
    // Drivers unroll a loop this short, and compile it sooner than eight copies.
    for (var n = 0u; n < $GROUP_QUADS; n++) {
        let scale = select(first, second, n >= $SCALE_QUADS);
        stage(position + n, $halves($codes(block, quad_at(group, n / 4u, n % 4u)), scale));
    }
    return max($bound(scales[0]), $bound(scales[1]));
}

// What was staged is read back, so the residuals are right however it was rounded.
fn $stage_group_residuals(block: $Block, group: u32, position: u32, gain: f32) {
    for (var n = 0u; n < $GROUP_QUADS; n++) {
        let at = quad_at(group, n / 4u, n % 4u);
        let scale = $scale(block, at);
        let levels = vec4<f32>(code_halves($codes(block, at), $BIAS));
        var residuals = levels * (scale.factor * CODE_UNIT * gain) - vec4<f32>(staged_quad(position + n));
        if $HAS_OFFSET {
            residuals += scale.offset * gain;
        }
        stage(position + n, vec4<f16>(residuals));
    }
}
{% else %}
{% if operand.format == "f16" %}
// The bits are copied, so the gain must be 1.
fn $stage_group(block: $Block, group: u32, position: u32, gain: f32) -> f32 {
    var sizes = vec2(0h);
    for (var n = 0u; n < $GROUP_QUADS; n++) {
        let values = bitcast<vec4<f16>>($pairs(block, quad_at(0u, 0u, n)));
        sizes = max(sizes, max(abs(values.xy), abs(values.zw)));
        stage(position + n, values);
    }
    return f32(max(sizes.x, sizes.y));
}

fn $overflows(bound: f32) -> bool {
    return false;
}
{% else %}
fn $stage_group(block: $Block, group: u32, position: u32, gain: f32) -> f32 {
    var sizes = vec4(0.0);
    for (var n = 0u; n < $GROUP_QUADS; n++) {
        let values = $values(block, quad_at(0u, 0u, n));
        sizes = max(sizes, abs(values));
        stage(position + n, vec4<f16>(values * gain));
    }
    return max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
}

fn $overflows(bound: f32) -> bool {
    return bound > LARGEST_F16;
}
{% endif %}

fn $stage_group_residuals(block: $Block, group: u32, position: u32, gain: f32) {
    for (var n = 0u; n < $GROUP_QUADS; n++) {
        let residuals = $values(block, quad_at(0u, 0u, n)) * gain - vec4<f32>(staged_quad(position + n));
        stage(position + n, vec4<f16>(residuals));
    }
}
{% endif %}
