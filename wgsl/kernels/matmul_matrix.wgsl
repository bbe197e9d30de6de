// A matrix in any format times many vectors, on cooperative matrices with f16 operands and f32 sums.
//
// A workgroup takes a tile of ROWS rows by VECTORS vectors. In each step, LANES neighbouring threads read
// neighbouring runs of a row, so that their loads share cache lines, and keep the codes in registers.
// Workgroup memory is too small for a step in f16, so it is staged and multiplied in PARTS: each has a
// few quads of every run. `matmul_pack.wgsl` has put the vectors in that order.
//
// Given  THREADS in a workgroup, ROWS and VECTORS in its tile
//        STEPS in a row of the matrix, and PARTS in a step
//        HAS_BIAS
//        w, the matrix as an operand (src/shader/operand.rs)
//        len, the lengths of the arrays in workgroup memory
//        unroll, which repeats its body (src/shader/templates.rs)
// From   src/ops/matmul/matrix/mod.rs, and src/ops/product for what all products share

// The matrix as GGUF stores it, and the codebook of an IQ1, IQ2 or IQ3 format.
@group(0) @binding(0) var<storage> w_data: array<{{ w.line }}>;
{% if w.HAS_LATTICE %}@group(0) @binding(1) var<storage> w_lattice: array<u32>;{% endif %}
// The vectors, from `matmul_pack.wgsl`.
@group(0) @binding(2) var<storage> packed: array<vec4<u32>>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;
// One for each row, which is added to its products.
{% if HAS_BIAS %}@group(0) @binding(4) var<storage> bias: array<f32>;{% endif %}

// params, and the recorded number of vectors: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// Work, find_work. By way of lib/decoder.wgsl, w_prepare, which stages the format's codebook.
{% include "lib/product.wgsl" %}
// Staged.
{% include "lib/matrices.wgsl" %}
// read_runs, stage_runs, better_gains, tile_peak.
{% include "kernels/matmul_matrix/weights.wgsl" %}
// read_lines, stage_lines, stage_inverse_gains.
{% include "kernels/matmul_matrix/vectors.wgsl" %}
// Sums, multiply, write_outputs.
{% include "kernels/matmul_matrix/sums.wgsl" %}

struct Memory {
    // NVIDIA loads matrices from multiples of 16 bytes, but aligns arrays only to their elements.
    alignment: vec4<u32>,
    // A part of each row, and then of each vector.
    staged: array<Staged, {{ len.staged }}>,
    // At the end, some subgroups' sums.
    floats: array<f32, {{ len.floats }}>,
}

var<workgroup> memory: Memory;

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
    w_prepare(thread, THREADS);
    stage_inverse_gains(work, thread);
    // Weights are taken as they are. If that leaves them outside f16's range, the tile is done again.
    var gains = vec2(1.0);
    for (var attempt = 0u; attempt < 2u; attempt++) {
        if thread == 0u {
            atomicStore(&tile_peak, 0u);
        }
        workgroupBarrier();
        var peak = 0u;
        var sums = multiply_tile(work, thread, gains.x, &peak);
        let better = better_gains(thread, peak);
        if attempt == 1u || better.x == 1.0 {
            write_outputs(work, thread, gains.y, &sums);
            return;
        }
        gains = better;
    }
}

// What is read after the last step is never used.
fn multiply_tile(work: Work, thread: u32, gain: f32, peak: ptr<function, u32>) -> Sums {
    var sums: Sums;
    var runs = read_runs(work, thread, 0u, gain, peak);
    var lines = read_lines(work, thread, 0u);
    for (var step_number = 0u; step_number < STEPS; step_number++) {
        let next = min(step_number + 1u, STEPS - 1u);
        {% filter unroll("part", PARTS) %}
            stage_runs(thread, part, &runs);
            stage_lines(thread, lines);
            workgroupBarrier();
            // These loads are in flight during the products.
            if part + 1u < PARTS {
                lines = read_lines(work, thread, step_number * PARTS + part + 1u);
            } else {
                lines = read_lines(work, thread, next * PARTS);
                runs = read_runs(work, thread, next, gain, peak);
            }
            multiply(thread, &sums);
            workgroupBarrier();
        {% endfilter %}
    }
    return sums;
}
