// Quantizes a step's new keys and values into their slots of a KV cache.
//
// A thread encodes one unit: a block, or four elements of a plain format.
//
// Given  THREADS in a workgroup, and the UNIT_BYTES of a unit
//        SOURCES: 2 if K and V share the destination and a format, and workgroups take them in turn
//        row_count() and tag(), recorded: the step's rows, and the low bits of its number
//        PLACES, the word of `tables` from which the tokens' places follow
//        encoder, the name of the format's file
// From   src/ops/cache/append.rs, src/ops/cache/tables.rs for PLACES, and src/shader/encoder.rs for
//        the unit and the encoder

// The new rows of K and of V, or twice those of the one source.
@group(0) @binding(0) var<storage> first: array<vec4<f32>>;
@group(0) @binding(1) var<storage> second: array<vec4<f32>>;
// The cache's bookkeeping, with the place of each new token.
@group(0) @binding(2) var<storage> tables: array<u32>;
// Atomics, since neighbouring units may share a word.
@group(0) @binding(3) var<storage, read_write> destination: array<atomic<u32>>;

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// workgroup_index.
{% include "lib/grid.wgsl" %}
// CURRENT, NOWHERE, VOID.
{% include "lib/cache/header.wgsl" %}
// encode: the format's encoder. By way of lib/unit.wgsl: Unit and UNIT_QUADS, a unit's elements;
// encoded and HALVES, its bytes; and store, which writes them.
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
    let place = select(NOWHERE, tables[PLACES + row / params.kv_heads], tables[CURRENT] == tag());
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
    // In every format, a unit with all its bits set is NaN.
    for (var i = 0u; i < HALVES; i++) {
        encoded[i] |= select(0u, 0xffffu, place >= VOID);
    }
    let head = source * params.source_stride + row % params.kv_heads * params.head_rows;
    let to = head + (place & ~VOID) - params.destination_first;
    if place != NOWHERE && to < params.destination_rows {
        store(params.destination_skip + (to * params.row_units + unit % params.row_units) * UNIT_BYTES);
    }
}
