// A matrix times VECTORS vectors.
//
// A workgroup takes a tile of rows, and its threads form teams of LANES. A lane keeps one run of
// each vector in registers, and multiplies the same run of DEPTH rows by it, UNROLL rows at a time
// so that their loads overlap. Rows longer than a team take several steps. The lanes' sums meet in
// workgroup memory, so no subgroup operation is needed.
//
// Needs   Input, read_input(first, run) and product(row, run, input), from one of the other files

const TEAMS = THREADS / LANES;
const TILE_ROWS = TEAMS * DEPTH;
const OUTPUTS = VECTORS * TILE_ROWS;
// Threads that add up the lanes of one output: a power of two, as LANES and DEPTH are.
const ADDERS = clamp(LANES / (select(VECTORS, 4u, VECTORS == 3u) * DEPTH), 1u, 16u);

// A dispatch sees some rows of the matrix and some of the vectors. Each `skip` is the bytes from the
// start of a binding to the first of them.
struct Piece {
    rows: u32,
    vectors: u32,
    // Workgroups for each tile: as many as it takes to cover the vectors.
    batches: u32,
    // DEPTH / UNROLL. As a constant, it would be unrolled too.
    rounds: u32,
    weights_skip: u32,
    x_skip: u32,
    output_skip: u32,
    // Elements from one output vector to the next.
    output_stride: u32,
}

// A sum for each output and lane.
var<workgroup> partial: array<f32, OUTPUTS * LANES>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let workgroup_number = workgroup_index(id, grid);
    let batches = select(1u, piece.batches, BATCHED);
    let first_row = workgroup_number / batches * TILE_ROWS;
    let first_vector = workgroup_number % batches * VECTORS;
    if first_row >= piece.rows {
        return;
    }
    w_prepare(thread, THREADS);
    for (var first_run = 0u; first_run < ROW_RUNS; first_run += LANES) {
        multiply(thread, first_row, first_vector, first_run);
    }
    workgroupBarrier();
    add_up(thread, first_row, first_vector);
}

// One step along the tile's rows. Threads past an end repeat the last row, run or vector.
fn multiply(thread: u32, first_row: u32, first_vector: u32, first_run: u32) {
    let in_row = ROW_RUNS % LANES == 0u || first_run + thread % LANES < ROW_RUNS;
    let run = select(ROW_RUNS - 1u, first_run + thread % LANES, in_row);
    var inputs: array<Input, VECTORS>;
    for (var v = 0u; v < VECTORS; v++) {
        inputs[v] = read_input(piece.x_skip / 4u + min(first_vector + v, piece.vectors - 1u) * COLUMNS, run);
    }
    if w_STAGED && first_run == 0u {
        workgroupBarrier();
    }
    for (var pass_number = 0u; pass_number < select(piece.rounds, 1u, DEPTH == UNROLL); pass_number++) {
        var sums: array<array<f32, VECTORS>, UNROLL>;
        for (var i = 0u; i < UNROLL; i++) {
            let row = first_row + (pass_number * UNROLL + i) * TEAMS + thread / LANES;
            let address = piece.weights_skip + min(row, piece.rows - 1u) * ROW_BYTES;
            for (var v = 0u; v < VECTORS; v++) {
                sums[i][v] = select(0.0, product(address, run, inputs[v]), in_row);
            }
        }
        for (var i = 0u; i < UNROLL; i++) {
            for (var v = 0u; v < VECTORS; v++) {
                let slot = (v * DEPTH + pass_number * UNROLL + i) * THREADS + thread;
                if first_run != 0u {
                    sums[i][v] += partial[slot];
                }
                partial[slot] = sums[i][v];
            }
        }
    }
}

// Adds up each output's lanes, in a fixed order. Each thread starts its walk at a different lane, so
// that threads use different banks.
fn add_up(thread: u32, first_row: u32, first_vector: u32) {
    const SHARE = LANES / ADDERS;
    for (var adder = thread; adder < OUTPUTS * ADDERS; adder += THREADS) {
        var sum = 0.0;
        for (var i = 0u; i < SHARE; i++) {
            sum += partial[adder * SHARE + (i + adder * min(SHARE, 32u) / 32u) % SHARE];
        }
        partial[adder * SHARE] = sum;
    }
    workgroupBarrier();
    for (var number = thread; number < OUTPUTS; number += THREADS) {
        var sum = 0.0;
        for (var i = 0u; i < ADDERS; i++) {
            sum += partial[number * LANES + (i + number) % ADDERS * SHARE];
        }
        let row = first_row + number % TILE_ROWS;
        let vector = first_vector + number / TILE_ROWS;
        if row < piece.rows && vector < piece.vectors {
            let index = piece.output_skip / 4u + vector * piece.output_stride + row;
            if ACCUMULATE {
                sum += output[index];
            }
            output[index] = sum;
        }
    }
}
