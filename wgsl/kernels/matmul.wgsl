// A matrix in any format times many f32 vectors, in f32 arithmetic, with no optional feature.
//
// A workgroup takes a tile of ROWS rows by VECTORS vectors. In each step it stages LANES runs of every row,
// decoded, and of every vector. A thread sums DOWN rows by ACROSS vectors, so that each quad that it
// reads from workgroup memory serves several products. The next step is read meanwhile.
//
// Given  THREADS in a workgroup, ROWS and VECTORS in its tile, and DOWN and ACROSS for each thread
//        ROW_RUNS in a row of the matrix, LANES of them in a step, and QUADS in each
//        OWN_ROWS and OWN_QUADS, the runs of weights and the quads of vectors that a thread stages
//        HAS_BIAS
//        w, the matrix as an operand (src/shader/operand.rs)
//        len, the lengths of the arrays in workgroup memory
//        unroll, which repeats its body (src/shader/templates.rs)
// From   src/ops/matmul/floats.rs, and src/ops/product for what all products share

// The matrix as GGUF stores it, and the codebook of an IQ1, IQ2 or IQ3 format.
@group(0) @binding(0) var<storage> w_data: array<{{ w.line }}>;
{% if w.HAS_LATTICE %}@group(0) @binding(1) var<storage> w_lattice: array<u32>;{% endif %}
// The vectors, in quads.
@group(0) @binding(2) var<storage> x: array<vec4<f32>>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;
// One for each row, which is added to its products.
{% if HAS_BIAS %}@group(0) @binding(4) var<storage> bias: array<f32>;{% endif %}

// params, and the recorded number of vectors: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// Work, find_work, weights_row, within_row, weights_quad, store_product. By way of lib/decoder.wgsl,
// w_prepare, which stages the format's codebook.
{% include "lib/product.wgsl" %}
// read_x, add_dot.
{% include "lib/read_x.wgsl" %}
// w_scaled.
{% with operand = w %}{% include "lib/raw.wgsl" %}{% endwith %}

const STEP_QUADS = LANES * QUADS;
// The odd pitch keeps the writers of a row in different banks.
const PITCH = ROWS + VECTORS + 1u;
const ROW_THREADS = ROWS / DOWN;

// A step by quad: that of each row, and then that of each vector.
var<workgroup> quads: array<vec4<f32>, {{ len.quads }}>;

// What a thread stages of a step.
struct Share {
    weights: array<vec4<f32>, OWN_ROWS * QUADS>,
    elements: array<vec4<f32>, OWN_QUADS>,
}

alias Sums = array<f32, DOWN * ACROSS>;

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
    workgroupBarrier();

    var sums: Sums;
    var share = read_share(work, thread, 0u);
    for (var first_run = 0u; first_run < ROW_RUNS; first_run += LANES) {
        stage_share(thread, share);
        workgroupBarrier();
        // After the last step, this is never used.
        share = read_share(work, thread, select(first_run, first_run + LANES, first_run + LANES < ROW_RUNS));
        for (var quad = 0u; quad < min(LANES, ROW_RUNS - first_run) * QUADS; quad++) {
            multiply(thread, quad, &sums);
        }
        workgroupBarrier();
    }

    {% filter unroll("j", ACROSS) %}
        {% filter unroll("i", DOWN) %}
            store_product(work, thread % ROW_THREADS + i * ROW_THREADS, thread / ROW_THREADS * ACROSS + j, sums[j * DOWN + i]);
        {% endfilter %}
    {% endfilter %}
}

fn read_share(work: Work, thread: u32, first_run: u32) -> Share {
    var share: Share;
    {% filter unroll("i", OWN_ROWS) %}
        let row = weights_row(work, thread / LANES + i * (THREADS / LANES));
        {% filter unroll("quad", QUADS) %}
            let place = weights_quad(row, within_row(first_run + thread % LANES), quad);
            share.weights[i * QUADS + quad] = w_scaled(place.block, place.at);
        {% endfilter %}
    {% endfilter %}
    {% filter unroll("i", OWN_QUADS) %}
        let v = thread / STEP_QUADS + i * (THREADS / STEP_QUADS);
        share.elements[i] = read_x(work, v, first_run + thread % STEP_QUADS / QUADS, thread % QUADS);
    {% endfilter %}
    return share;
}

fn stage_share(thread: u32, share: Share) {
    {% filter unroll("i", OWN_ROWS) %}
        {% filter unroll("quad", QUADS) %}
            quads[(thread % LANES * QUADS + quad) * PITCH + thread / LANES + i * (THREADS / LANES)] = share.weights[i * QUADS + quad];
        {% endfilter %}
    {% endfilter %}
    {% filter unroll("i", OWN_QUADS) %}
        quads[thread % STEP_QUADS * PITCH + ROWS + thread / STEP_QUADS + i * (THREADS / STEP_QUADS)] = share.elements[i];
    {% endfilter %}
}

fn multiply(thread: u32, quad: u32, sums: ptr<function, Sums>) {
    var weights: array<vec4<f32>, DOWN>;
    {% filter unroll("i", DOWN) %}
        weights[i] = quads[quad * PITCH + thread % ROW_THREADS + i * ROW_THREADS];
    {% endfilter %}
    {% filter unroll("j", ACROSS) %}
        let elements = quads[quad * PITCH + ROWS + thread / ROW_THREADS * ACROSS + j];
        {% filter unroll("i", DOWN) %}
            (*sums)[j * DOWN + i] = add_dot((*sums)[j * DOWN + i], weights[i], elements);
        {% endfilter %}
    {% endfilter %}
}
