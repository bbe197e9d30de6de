// A matrix in any format times a few f32 vectors, in f32 arithmetic: output = weights x, or += if ACCUMULATE.
//
// A workgroup's threads form teams of lanes, and a team takes a few rows. In each step, a lane decodes
// one run of each of those rows, straight from the buffer. The step's part of the vectors is staged in
// workgroup memory, so a lane holds little but its sums, and a core holds many threads to hide its
// loads behind. No subgroup operation is needed.
//
// Given  THREADS in a workgroup, LANES in a team, and UNROLL, the rows that a team takes
//        ROW_RUNS in a row of the matrix, ACCUMULATE and HAS_BIAS
//        w, the matrix as an operand (src/shader/operand.rs), and x_type, the elements of x
//        unroll, which repeats its body (src/shader/templates.rs)
// From   src/ops/matvec/floats.rs, and src/ops/product for what all products share

// The matrix as GGUF stores it, and the codebook of an IQ1, IQ2 or IQ3 format.
@group(0) @binding(0) var<storage> w_data: array<{{ w.line }}>;
{% if w.HAS_LATTICE %}@group(0) @binding(1) var<storage> w_lattice: array<u32>;{% endif %}
// The vectors: in quads, or in floats if they are no whole quads.
@group(0) @binding(2) var<storage> x: array<{{ x_type }}>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;
// One for each row, which is added to its products.
{% if HAS_BIAS %}@group(0) @binding(4) var<storage> bias: array<f32>;{% endif %}

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// find_work, weights_row. By way of lib/decoder.wgsl, w_prepare, which stages the format's codebook.
{% include "lib/product.wgsl" %}
// stage_vectors.
{% include "kernels/matvec/vectors.wgsl" %}
// Rows, multiply: a run of each row times the staged vectors.
{% include "kernels/matvec/products.wgsl" %}
// Sums, write_outputs: adding up the lanes' sums.
{% include "kernels/matvec/sums.wgsl" %}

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
    var rows: Rows;
    {% filter unroll("i", UNROLL) %}
        rows[i] = weights_row(work, thread / LANES * UNROLL + i);
    {% endfilter %}
    w_prepare(thread, THREADS);

    let lane = thread % LANES;
    var sums: Sums;
    for (var first_run = 0u; first_run < ROW_RUNS; first_run += LANES) {
        stage_vectors(work, thread, first_run);
        workgroupBarrier();
        if ROW_RUNS % LANES == 0u || first_run + lane < ROW_RUNS {
            multiply(rows, first_run + lane, lane, &sums);
        }
        workgroupBarrier();
    }
    write_outputs(work, thread, &sums);
}
