// Quantizes rows of f32 into chosen rows of a tensor in a cache format.
//
// A thread encodes one unit: a block, or up to four elements of a plain format.
//
// Given  THREADS in a workgroup, and the UNIT_LEN elements and UNIT_BYTES of a unit
//        INDEXED, if `indices` places the rows
//        first_row() and row_count(), recorded: where the rows go, and how many there are
//        source_type, the element of that binding
//        encoder, the name of the format's file
// From   src/ops/quantize.rs, and src/shader/encoder.rs for the unit and the encoder

// The rows, back to back: in quads, or in floats if they are no whole quads.
@group(0) @binding(0) var<storage> source: array<{{ source_type }}>;
// Atomics, since neighbouring units may share a word.
@group(0) @binding(1) var<storage, read_write> destination: array<atomic<u32>>;
// For each source row, its row in the destination, counted from `first_row()`.
{% if INDEXED %}@group(0) @binding(2) var<storage> indices: array<u32>;{% endif %}

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// workgroup_index.
{% include "lib/grid.wgsl" %}
// encode: the format's encoder. By way of lib/unit.wgsl: Unit and UNIT_QUADS, a unit's elements,
// and store, which writes its bytes.
{% include "formats/encoders/" ~ encoder ~ ".wgsl" %}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let unit = workgroup_index(id, grid) * THREADS + thread;
    let row = unit / params.row_units;
    if row >= params.source_rows || params.source_first + row >= row_count() {
        return;
    }
    // The row's place is needed last, so that the two waits for memory overlap.
    let place = destination_row(params.source_first + row) - params.destination_first;
    var x: Unit;
    let first = params.source_skip / (4u * min(UNIT_LEN, 4u)) + unit * UNIT_QUADS;
    for (var i = 0u; i < UNIT_QUADS; i++) {
        x[i] = vec4<f32>(source[first + i]);
    }
    encode(x);
    if place < params.destination_rows {
        let column = unit - row * params.row_units;
        store(params.destination_skip + place * params.stride + column * UNIT_BYTES);
    }
}

fn destination_row(row: u32) -> u32 {
    {% if INDEXED %}
    let index = indices[params.indices_skip / 4u + row - params.source_first];
    // The sum stops at a row that no destination has.
    return first_row() + min(index, 0xffffffffu - first_row());
    {% else %}
    return first_row() + row;
    {% endif %}
}
