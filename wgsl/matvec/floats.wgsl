// Products in f32. The scale and offset are applied once a segment.

struct Input {
    quads: array<vec4<f32>, QUADS>,
    sums: array<f32, SEGMENTS>,
}

fn read_input(first: u32, run: u32) -> Input {
    var input: Input;
    for (var quad = 0u; quad < QUADS; quad++) {
        input.quads[quad] = input_quad(first, run, quad);
        input.sums[quad / SEGMENT_QUADS] += dot(input.quads[quad], vec4(1.0));
    }
    return input;
}

fn product(row: u32, run: u32, input: Input) -> f32 {
    var total = 0.0;
    for (var segment = 0u; segment < SEGMENTS; segment++) {
        var sum = 0.0;
        for (var i = 0u; i < SEGMENT_QUADS; i++) {
            let place = weights_quad(row, run, segment * SEGMENT_QUADS + i);
            let w = w_levels(place.block, place.at);
            let v = input.quads[segment * SEGMENT_QUADS + i];
            sum = sum + w.x * v.x + w.y * v.y + w.z * v.z + w.w * v.w;
        }
        let place = weights_quad(row, run, segment * SEGMENT_QUADS);
        let scale = w_scale(place.block, place.at);
        total += scale.factor * sum;
        if w_HAS_OFFSET {
            total += scale.offset * input.sums[segment];
        }
    }
    return total;
}
