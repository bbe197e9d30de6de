// Quantizes a step's new keys and values into their slots. A thread encodes one unit.
//
// With two SOURCES, K and V share the destination and a format, and workgroups take them in turn.
//
// Needs   encode(unit) and store(address), from `encoders/` and `quantize/store.wgsl`, and `header.wgsl`

// Mirrored by `Piece` in src/ops/cache/append.rs. A dispatch sees some rows of the sources and some
// of the destination. Each `skip` is the bytes from the start of a binding to the first of them.
struct Piece {
    row_units: u32,
    kv_heads: u32,
    // Destination rows from one head to the next, and from K to V.
    head_rows: u32,
    source_stride: u32,
    source_first: u32,
    source_rows: u32,
    first_skip: u32,
    second_skip: u32,
    destination_first: u32,
    destination_rows: u32,
    destination_skip: u32,
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let source = workgroup_index(id, grid) % SOURCES;
    let unit = workgroup_index(id, grid) / SOURCES * THREADS + thread;
    let row = piece.source_first + unit / piece.row_units;
    if row >= min(piece.source_first + piece.source_rows, row_count()) {
        return;
    }
    // The places are another step's if this one has not begun, or if the next has.
    let place = select(NOWHERE, tables[PLACES + row / piece.kv_heads], tables[CURRENT] == tag());
    var x: Unit;
    let at = vec2(piece.first_skip, piece.second_skip) / 16u + unit * UNIT_QUADS;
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
    let plane = source * piece.source_stride + row % piece.kv_heads * piece.head_rows;
    let to = plane + (place & ~VOID) - piece.destination_first;
    if place != NOWHERE && to < piece.destination_rows {
        store(piece.destination_skip + (to * piece.row_units + unit % piece.row_units) * UNIT_BYTES);
    }
}
