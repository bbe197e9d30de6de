// Quantizes f32 rows into rows of the destination. A thread encodes one unit: a block, or up to
// four elements of a plain format.
//
// Needs   encode(unit), from `encoders/`, which calls `put_u16` and `put_word`
//         destination_row(row) -> u32, which places a source row, or gives NOWHERE

const NOWHERE = 0xffffffffu;

// A dispatch sees some rows of the source and some of the destination. Each `skip` is the bytes
// from the start of a binding to the first of them.
struct Piece {
    row_units: u32,
    source_first: u32,
    source_rows: u32,
    source_skip: u32,
    indices_skip: u32,
    destination_first: u32,
    destination_rows: u32,
    destination_skip: u32,
    stride: u32,
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let unit = workgroup_index(id, grid) * THREADS + thread;
    let row = unit / piece.row_units;
    if row >= piece.source_rows || piece.source_first + row >= row_count() {
        return;
    }
    // The row's place is needed last, so that the two waits for memory overlap.
    let place = destination_row(piece.source_first + row) - piece.destination_first;
    var x: Unit;
    let first = piece.source_skip / (4u * min(UNIT_LEN, 4u)) + unit * UNIT_QUADS;
    for (var i = 0u; i < UNIT_QUADS; i++) {
        x[i] = vec4<f32>(source[first + i]);
    }
    encode(x);
    if place < piece.destination_rows {
        let column = unit - row * piece.row_units;
        store(piece.destination_skip + place * piece.stride + column * UNIT_BYTES);
    }
}
