// Products in f32. The scale and offset are applied once a segment.
//
// Given  QUADS, SINGLES

{% include "kernels/matvec/inputs.wgsl" %}

alias Converted = vec4<u32>;
alias Sum = f32;

fn convert(quad: vec4<f32>, peak: f32) -> Converted {
    return bitcast<vec4<u32>>(quad);
}

fn quad_sum(quad: Converted) -> Sum {
    return dot(bitcast<vec4<f32>>(quad), vec4(1.0));
}

fn product(row: w_Block, run: u32, input: Input) -> f32 {
    if SINGLES {
        return single_element(row, run) * bitcast<f32>(input.quads[0].x);
    }
    var total = 0.0;
    var sum = 0.0;
    {% filter unroll("quad", QUADS) %}
        let place = weights_quad(row, run, quad);
        let w = w_levels(place.block, place.at);
        let v = bitcast<vec4<f32>>(input.quads[quad]);
        sum = sum + w.x * v.x + w.y * v.y + w.z * v.z + w.w * v.w;
        if ends_segment(quad) {
            total = add_segment(total, place, sum, input.sums[quad / SEGMENT_QUADS]);
            sum = 0.0;
        }
    {% endfilter %}
    return total;
}
