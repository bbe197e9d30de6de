// A quantized matrix times a few f32 vectors, with integer dots: output = weights x, or += if ACCUMULATE.
//
// A workgroup takes some rows of the matrix, and its threads form teams of lanes. A lane keeps one run
// of each vector in registers, and multiplies the same run of row after row by it. A row that is
// longer than a team's runs takes several steps. The weights are staged in workgroup memory, a round
// of rows at a time, and the lanes' sums meet there too, so no subgroup operation is needed.
//
// Given  THREADS in a workgroup, and LANES in a team
//        ROW_RUNS in a row of the matrix, which a team covers in STEPS
//        DEPTH, the rows that a team takes, and UNROLL, those of one round
//        VECTORS that a workgroup takes, ACCUMULATE and HAS_BIAS
//        w, the matrix as an operand (src/shader/operand.rs)
//        weights_type, the elements of that binding
//        unroll, which repeats its body (src/shader/templates.rs)
// From   src/ops/matvec/integers/staging.rs, and src/ops/product for what all products share

// The matrix as GGUF stores it, in lines of 16 bytes, or in words if its rows are no whole lines.
@group(0) @binding(0) var<storage> weights: array<{{ weights_type }}>;
// The codebook of an IQ1, IQ2 or IQ3 format.
{% if w.HAS_LATTICE %}@group(0) @binding(1) var<storage> w_lattice: array<u32>;{% endif %}
// The vectors, in quads.
@group(0) @binding(2) var<storage> x: array<vec4<f32>>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;
// One for each row, which is added to its products.
{% if HAS_BIAS %}@group(0) @binding(4) var<storage> bias: array<f32>;{% endif %}

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// Work, find_work. By way of lib/decoder.wgsl, w_prepare, which stages the format's codebook.
{% include "lib/product.wgsl" %}
// Input, read_shares, exchange: getting a run of each vector into each lane's registers.
{% include "kernels/matvec_int8/inputs.wgsl" %}
// count_rounds, fetch_group, fetch, hand_over, staged_row: bringing a round's weights into workgroup memory.
{% include "kernels/matvec_int8/staging.wgsl" %}
// product: a run of a staged row times the lane's run of a vector.
{% include "kernels/matvec_int8/dots.wgsl" %}
// post_sum, fold, write_outputs: adding up the lanes' sums.
{% include "kernels/matvec_int8/sums.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let work = find_work(id, grid);
    if work.first_row >= params.rows {
        return;
    }
    let rounds = count_rounds(work);

    // Loads come back in order, so what is needed first is asked for first.
    var shares = read_shares(work, thread, 0u);
    w_prepare(thread, THREADS);
    var fetched = fetch(work, thread, fetch_group(thread), 0u);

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
            hand_over(work, thread, turn, step_number, &fetched);
            workgroupBarrier();
            multiply(work, thread, turn, step_number, inputs);
            continuing {
                turn++;
                break if turn >= rounds;
            }
        }
        if step_number + 1u < STEPS {
            shares = read_shares(work, thread, step_number + 1u);
        }
        workgroupBarrier();
        fold(thread, rounds - 1u, step_number);
    }
    workgroupBarrier();
    write_outputs(work, thread);
}

// Multiplies the round that is staged.
fn multiply(work: Work, thread: u32, turn: u32, step_number: u32, inputs: array<Input, VECTORS>) {
    let lane = thread % LANES;
    let in_row = ROW_RUNS % LANES == 0u || step_number * LANES + lane < ROW_RUNS;
    var sums: array<f32, VECTORS * UNROLL>;
    {% filter unroll("i", UNROLL) %}
        let row = staged_row(work, thread, turn, step_number, i);
        {% filter unroll("v", VECTORS) %}
            sums[v * UNROLL + i] = select(0.0, product(row, lane, inputs[v]), in_row);
        {% endfilter %}
    {% endfilter %}
    {% filter unroll("i", VECTORS * UNROLL) %}
        post_sum(thread, i, sums[i]);
    {% endfilter %}
}
