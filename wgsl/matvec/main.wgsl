// A matrix times VECTORS vectors.
//
// A workgroup takes up to ROWS rows, and its threads form teams of LANES. A lane keeps one run of
// each vector in registers (`inputs.wgsl`), and multiplies the same run of row after row by it. Rows
// longer than a team take several STEPS. The weights pass through workgroup memory in rounds of
// UNROLL rows a team (`staging.wgsl`), and the lanes' sums meet there too (`sums.wgsl`), so no
// subgroup operation is needed.

const TEAMS = THREADS / LANES;
const ROWS = TEAMS * DEPTH;
const ROUND_ROWS = TEAMS * UNROLL;

// A dispatch sees some rows of the matrix and some of the vectors. Each `skip` is the bytes from the
// start of a binding to the first of them.
struct Piece {
    rows: u32,
    vectors: u32,
    // Workgroups that take the same rows: as many as it takes to cover the vectors.
    batches: u32,
    weights_skip: u32,
    x_skip: u32,
    output_skip: u32,
    // Elements from one output vector to the next.
    output_stride: u32,
}

// What a thread works on.
struct Work {
    thread: u32,
    first_row: u32,
    first_vector: u32,
    rounds: u32,
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let number = workgroup_index(id, grid);
    let batches = select(1u, piece.batches, BATCHED);
    let first_row = number / batches * ROWS;
    if first_row >= piece.rows {
        return;
    }
    let rounds = min((piece.rows - first_row - 1u) / ROUND_ROWS + 1u, DEPTH / UNROLL);
    let work = Work(thread, first_row, number % batches * VECTORS, rounds);

    // Loads come back in order, so what is needed first is asked for first.
    var shares = read_shares(work, 0u);
    w_prepare(thread, THREADS);
    var fetched = fetch(work, crew_of(thread), 0u);

    // A driver keeps even a loop of one step, and then schedules it worse.
    {% if STEPS == 1 %}
    const step_number = 0u;
    {% else %}
    for (var step_number = 0u; step_number < STEPS; step_number++)
    {% endif %}
    {
        var inputs: array<Input, VECTORS>;
        {% filter unroll("v", VECTORS) %}
            inputs[v] = exchange(thread, shares[v]);
        {% endfilter %}
        var turn = 0u;
        loop {
            workgroupBarrier();
            if turn != 0u {
                fold(thread, turn - 1u, step_number);
            }
            hand_over(work, turn, step_number, &fetched);
            workgroupBarrier();
            multiply(work, turn, step_number, inputs);
            continuing {
                turn++;
                break if turn >= rounds;
            }
        }
        if step_number + 1u < STEPS {
            shares = read_shares(work, step_number + 1u);
        }
        workgroupBarrier();
        fold(thread, rounds - 1u, step_number);
    }
    workgroupBarrier();
    write_outputs(work);
}

// Multiplies the round that is staged.
fn multiply(work: Work, turn: u32, step_number: u32, inputs: array<Input, VECTORS>) {
    let lane = work.thread % LANES;
    let in_row = ROW_RUNS % LANES == 0u || step_number * LANES + lane < ROW_RUNS;
    var sums: array<f32, VECTORS * UNROLL>;
    {% filter unroll("i", UNROLL) %}
        let row = staged_row(work, turn, step_number, i);
        {% filter unroll("v", VECTORS) %}
            sums[v * UNROLL + i] = select(0.0, product(row, lane, inputs[v]), in_row);
        {% endfilter %}
    {% endfilter %}
    {% filter unroll("i", VECTORS * UNROLL) %}
        post_sum(work.thread, i, sums[i]);
    {% endfilter %}
}
