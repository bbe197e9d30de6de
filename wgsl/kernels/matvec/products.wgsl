// Adding the products of a run of each of a team's rows to a lane's sums.
//
// Given  DEFERS_SCALE, QUADS, SINGLES, UNROLL, VECTORS

{% include "kernels/matvec/vectors.wgsl" %}
{% include "kernels/matvec/sums.wgsl" %}

alias Rows = array<w_Block, UNROLL>;

{% if DEFERS_SCALE %}
// With one vector, the raw floats are multiplied, and the bias, scale and offset are applied once a segment.
fn multiply(rows: Rows, run: u32, lane: u32, sums: ptr<function, Sums>) {
    var products: array<f32, UNROLL>;
    var elements = vec2(0.0);
    {% filter unroll("quad", QUADS) %}
        let vector = quads[staged_index(0u, quad, lane)];
        elements += vector.xy + vector.zw;
        {% filter unroll("i", UNROLL) %}
            let place = weights_quad(rows[i], run, quad);
            products[i] = add_dot(products[i], w_raw(place.block, place.at), vector);
            if ends_segment(quad) {
                (*sums)[i] = add_segment((*sums)[i], place, products[i], fma(elements.y, w_RAW_ODD, elements.x) / GAIN);
                products[i] = 0.0;
            }
        {% endfilter %}
        elements = select(elements, vec2(0.0), ends_segment(quad));
    {% endfilter %}
}

// Adds a segment's product to `sum`, given the sums of its raw floats times staged elements, and of its elements.
fn add_segment(sum: f32, place: Place, products: f32, elements: f32) -> f32 {
    const UNIT = w_RAW_UNIT / GAIN;
    let scale = w_scale(place.block, place.at);
    let levels = select(fma(products, UNIT, -w_RAW_BIAS * elements), products * UNIT, w_RAW_BIAS == 0.0);
    let scaled = fma(scale.factor, levels, sum);
    return select(scaled, fma(scale.offset, elements, scaled), w_HAS_OFFSET);
}
{% else %}
// Otherwise each weight is scaled once, and serves every vector.
fn multiply(rows: Rows, run: u32, lane: u32, sums: ptr<function, Sums>) {
    {% filter unroll("quad", QUADS) %}
        var weights: array<vec4<f32>, UNROLL>;
        {% filter unroll("i", UNROLL) %}
            {% if SINGLES %}
            weights[i].x = single_element(rows[i], run);
            {% else %}
            let place = weights_quad(rows[i], run, quad);
            weights[i] = w_scaled(place.block, place.at);
            {% endif %}
        {% endfilter %}
        {% filter unroll("v", VECTORS) %}
            let vector = quads[staged_index(v, quad, lane)];
            {% filter unroll("i", UNROLL) %}
                (*sums)[v * UNROLL + i] = add_dot((*sums)[v * UNROLL + i], weights[i], vector);
            {% endfilter %}
        {% endfilter %}
    {% endfilter %}
}
{% endif %}
