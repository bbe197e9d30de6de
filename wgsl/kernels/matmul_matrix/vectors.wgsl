// Copying a part of the tile's packed vectors into workgroup memory, by way of registers.
//
// Given  OWN_LINES, PARTS, PART_LINES, PITCH, ROWS, STEPS, THREADS, VECTORS
// Needs  the binding packed

{% include "lib/product.wgsl" %}
{% include "lib/matrices.wgsl" %}

alias Lines = array<vec4<u32>, OWN_LINES>;

// The first packed line of the tile's vector `v`. The last vector stands in for those past the end.
fn packed_vector(work: Work, v: u32) -> u32 {
    return min(work.first_vector + v, vectors() - 1u) * params.x_stride;
}

// What undoes each vector's scaling.
var<workgroup> inverse_gains: array<f32, {{ len.inverse_gains }}>;

fn stage_inverse_gains(work: Work, thread: u32) {
    for (var v = thread; v < VECTORS; v += THREADS) {
        inverse_gains[v] = bitcast<f32>(packed[packed_vector(work, v) + STEPS * PARTS * PART_LINES].x);
    }
}

// Threads past the last vector repeat it.
fn own_vector(thread: u32, i: u32) -> u32 {
    let v = thread / PART_LINES + i * (THREADS / PART_LINES);
    return select(v, min(v, VECTORS - 1u), OWN_LINES * THREADS > VECTORS * PART_LINES);
}

// `part` counts from the start of the vectors.
fn read_lines(work: Work, thread: u32, part: u32) -> Lines {
    var lines: Lines;
    {% filter unroll("i", OWN_LINES) %}
        lines[i] = packed[packed_vector(work, own_vector(thread, i)) + part * PART_LINES + thread % PART_LINES];
    {% endfilter %}
    return lines;
}

fn stage_lines(thread: u32, lines: Lines) {
    {% filter unroll("i", OWN_LINES) %}
        let position = (ROWS + own_vector(thread, i)) * PITCH + 2u * (thread % PART_LINES);
        let line = lines[i];
        stage(position, bitcast<vec4<f16>>(line.xy));
        stage(position + 1u, bitcast<vec4<f16>>(line.zw));
    {% endfilter %}
}
