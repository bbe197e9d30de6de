// Quantizes a step's new keys and values into their slots of a KV cache.
//
// A thread encodes one unit: a block, or four elements of a plain format.
//
// Given  THREADS in a workgroup, and the UNIT_BYTES of a unit
//        SOURCES: 2 if K and V share the destination and a format, and workgroups take them in turn
//        row_count() and tag(), recorded: the step's rows, and the low bits of its number
//        LAYERS and PLACES, the words of `tables` from which the layers' tags and the tokens' places follow
//        encoder, the name of the format's file
// From   src/ops/cache/append.rs, src/ops/cache/tables.rs for LAYERS and PLACES, and
//        src/shader/encoder.rs for the unit and the encoder

// The new rows of K and of V, or twice those of the one source.
@group(0) @binding(0) var<storage> first: array<vec4<f32>>;
@group(0) @binding(1) var<storage> second: array<vec4<f32>>;
// The cache's bookkeeping, with the place of each new token.
@group(0) @binding(2) var<storage, read_write> tables: array<u32>;
// Atomics, since neighbouring units may share a word.
@group(0) @binding(3) var<storage, read_write> destination: array<atomic<u32>>;

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// workgroup_index.
{% include "lib/grid.wgsl" %}
// CURRENT, OWED, NOWHERE.
{% include "lib/cache/header.wgsl" %}
// encode: the format's encoder. By way of lib/unit.wgsl: Unit and UNIT_QUADS, a unit's elements,
// and store, which writes its bytes.
{% include "formats/encoders/" ~ encoder ~ ".wgsl" %}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let source = workgroup_index(id, grid) % SOURCES;
    let unit = workgroup_index(id, grid) / SOURCES * THREADS + thread;
    let row = params.source_first + unit / params.row_units;
    if row >= min(params.source_first + params.source_rows, row_count()) {
        return;
    }
    // The places are another step's if this one has not begun, or if the next has.
    let is_current = tables[CURRENT] == tag();
    let place = select(NOWHERE, tables[PLACES + row / params.kv_heads], is_current);
    var x: Unit;
    let at = vec2(params.first_skip, params.second_skip) / 16u + unit * UNIT_QUADS;
    if source == 0u {
        for (var i = 0u; i < UNIT_QUADS; i++) {
            x[i] = first[at.x + i];
        }
    } else {
        for (var i = 0u; i < UNIT_QUADS; i++) {
            x[i] = second[at.y + i];
        }
    }
    encode(x);
    let head = source * params.source_stride + row % params.kv_heads * params.head_rows;
    let to = head + place - params.destination_first;
    if place != NOWHERE && to < params.destination_rows {
        store(params.destination_skip + (to * params.row_units + unit % params.row_units) * UNIT_BYTES);
    }
    // A layer's dispatches share a pass, so if one runs, all do.
    if unit == 0u && source == 0u && is_current && tables[LAYERS + params.layer] != tag() {
        tables[LAYERS + params.layer] = tag();
        tables[OWED] -= 1u;
    }
}
