// How threads share out a row of weights, the operand `w`.
//
// A thread takes a run: RUN_QUADS neighbouring quads from each of RUN_GROUPS neighbouring groups.
// Both are powers of two. The parts of a position are joined with `|`, so that the compiler can
// tell which are the same for every run.
//
// Given  RUN_GROUPS, RUN_QUADS, w_BLOCK_BYTES, w_BLOCK_LEN

{% with operand = w %}{% include "lib/decoder.wgsl" %}{% endwith %}

// Runs that share the same groups.
const GROUP_RUNS = 8u / RUN_QUADS;
const BLOCK_GROUPS = max(w_BLOCK_LEN / 32u, 1u);

struct Place {
    block: w_Block,
    at: Quad,
}

// Where a quad of a run is, in the row whose first block is `row`.
fn place_in_run(row: w_Block, run: u32, group: u32, quad: u32) -> Place {
    if w_BLOCK_LEN == 1u {
        let address = row.address + run * (4u * RUN_QUADS * w_BLOCK_BYTES);
        return Place(w_Block(address, row.start), Quad(0u, quad / 4u, quad % 4u));
    }
    let first = run / GROUP_RUNS * RUN_GROUPS;
    let address = row.address + first / BLOCK_GROUPS * w_BLOCK_BYTES;
    let block = w_Block(address, row.start + group / BLOCK_GROUPS * w_BLOCK_BYTES);
    let number = (run % GROUP_RUNS * RUN_QUADS) | quad;
    return Place(block, Quad((first | group) % BLOCK_GROUPS, number / 4u, number % 4u));
}

// The number of that quad within its row.
fn quad_in_row(run: u32, group: u32, quad: u32) -> u32 {
    return 8u * (run / GROUP_RUNS * RUN_GROUPS + group) + run % GROUP_RUNS * RUN_QUADS + quad;
}

// One element of a row in a plain format, for rows that are no whole number of runs.
fn single_element(row: w_Block, column: u32) -> f32 {
    return w_values(w_Block(row.address + column * w_BLOCK_BYTES, row.start), Quad(0u, 0u, 0u)).x;
}
