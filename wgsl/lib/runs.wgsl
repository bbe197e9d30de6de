// How threads share out a row of weights, the operand `w`.
//
// A thread takes a run: RUN_QUADS neighbouring quads from each of RUN_GROUPS neighbouring groups.
// Both are powers of two.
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
        return Place(w_block_in(row, run * (4u * RUN_QUADS * w_BLOCK_BYTES)), quad_at(0u, quad / 4u, quad % 4u));
    }
    let first = run / GROUP_RUNS * RUN_GROUPS;
    var block = w_block_in(row, first / BLOCK_GROUPS * w_BLOCK_BYTES);
    block.start += group / BLOCK_GROUPS * w_BLOCK_BYTES;
    // Each part of the position comes from the run or from the place within it, which is constant.
    // They are kept apart, so that the compiler can tell which parts are the same for every run.
    let of_run = run % GROUP_RUNS * RUN_QUADS;
    let half = select(of_run / 4u, quad / 4u, RUN_QUADS == 8u);
    var at = quad_at((first | group) % BLOCK_GROUPS, half, select((of_run % 4u) | quad, quad % 4u, RUN_QUADS >= 4u));
    let within = quad_at(group % BLOCK_GROUPS, 0u, 0u);
    at.group_bits = select(quad_at(first % BLOCK_GROUPS, 0u, 0u).group_bits, within.group_bits, vec3(1u, 2u, 4u) < vec3(RUN_GROUPS));
    return Place(block, at);
}

// One element of a row in a plain format, for rows that are no whole number of runs.
fn single_element(row: w_Block, column: u32) -> f32 {
    return w_values(w_block_in(row, column * w_BLOCK_BYTES), Quad()).x;
}
