// Products in integers, four to an instruction, so that codes are never converted.
//
// Given  QUADS

{% include "kernels/matvec_int8/inputs.wgsl" %}

// Signed dot products need codes below 128, so larger ones are moved down by their bias first.
const FLIP = select(0u, 0x80808080u, w_BIAS == 128.0);
const BIAS_LEFT = select(w_BIAS, 0.0, w_BIAS == 128.0);

fn product(row: w_Block, run: u32, input: Input) -> f32 {
    var total = 0.0;
    var sums = vec3(0);
    {% filter unroll("quad", QUADS) %}
        let place = weights_quad(row, run, quad);
        sums += dots(w_codes(place.block, place.at) ^ FLIP, input.quads[quad]);
        if ends_segment(quad) {
            let elements = f32(input.sums[quad / SEGMENT_QUADS]);
            var products = 256.0 * f32(256 * sums.z + sums.y) + f32(sums.x);
            if BIAS_LEFT != 0.0 {
                products -= BIAS_LEFT * elements;
            }
            let scale = w_scale(place.block, place.at);
            total += scale.factor * products;
            if w_HAS_OFFSET {
                total += scale.offset * elements;
            }
            sums = vec3(0);
        }
    {% endfilter %}
    return total * (input.peak * (1.0 / PEAK));
}
