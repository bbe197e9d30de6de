// What the kernels of a product share: a workgroup's rows and vectors, and writing the output.
//
// Given  ACCUMULATE, BATCHED, HAS_BIAS, LANES, ROWS, ROW_ALIGNMENT, ROW_BYTES, ROW_RUNS, RUN_QUADS,
//        VECTORS
// Needs  the bindings bias, output

{% include "lib/params.wgsl" %}
{% include "lib/grid.wgsl" %}
{% include "lib/runs.wgsl" %}

// How many vectors there are. It is a recorded number, unless the plan fixes it.
{% if not params.recorded %}
fn vectors() -> u32 {
    return params.vectors;
}
{% endif %}

// A segment is the quads of a run that share a scale.
const SEGMENT_QUADS = min(RUN_QUADS, w_SCALE_QUADS);

// The first of a workgroup's ROWS rows and VECTORS vectors. Either may run past the end.
struct Work {
    first_row: u32,
    first_vector: u32,
}

// Workgroups with the same rows are neighbours, so that they meet in the GPU's cache.
fn find_work(id: vec3<u32>, grid: vec3<u32>) -> Work {
    let number = workgroup_index(id, grid);
    let batches = select(1u, (vectors() + VECTORS - 1u) / VECTORS, BATCHED);
    return Work(number / batches * ROWS, number % batches * VECTORS);
}

// The workgroup's row number `row`, in a buffer `w_data`. The last row stands in for those past the end.
fn weights_row(work: Work, row: u32) -> w_Block {
    // Masking shows the compiler that rows are aligned.
    let first = params.weights_skip & ~(ROW_ALIGNMENT - 1u);
    return w_block_at(first + min(work.first_row + row, params.rows - 1u) * ROW_BYTES, 0u);
}

// The run that stands in for one past the end of a row, which takes whole steps of LANES runs.
fn within_row(run: u32) -> u32 {
    return select(min(run, ROW_RUNS - 1u), run, ROW_RUNS % LANES == 0u);
}

// A run's quads are numbered group by group.
fn weights_quad(row: w_Block, run: u32, quad: u32) -> Place {
    return place_in_run(row, run, quad / RUN_QUADS, quad % RUN_QUADS);
}

fn ends_segment(quad: u32) -> bool {
    return (quad + 1u) % SEGMENT_QUADS == 0u;
}

// Whether the workgroup's row number `row` and its vector `v` exist.
fn is_real(work: Work, row: u32, v: u32) -> bool {
    return work.first_row + row < params.rows && work.first_vector + v < vectors();
}

fn output_index(work: Work, row: u32, v: u32) -> u32 {
    return params.output_skip / 4u + (work.first_vector + v) * params.output_stride + work.first_row + row;
}

// Their product, plus the bias and, if ACCUMULATE, what the output holds.
fn with_addends(work: Work, row: u32, v: u32, product: f32) -> f32 {
    var sum = product;
    if (HAS_BIAS || ACCUMULATE) && is_real(work, row, v) {
        {% if HAS_BIAS %}
        sum += bias[params.bias_skip / 4u + work.first_row + row];
        {% endif %}
        if ACCUMULATE {
            sum += output[output_index(work, row, v)];
        }
    }
    return sum;
}

fn store_result(work: Work, row: u32, v: u32, result: f32) {
    if is_real(work, row, v) {
        output[output_index(work, row, v)] = result;
    }
}

fn store_product(work: Work, row: u32, v: u32, product: f32) {
    store_result(work, row, v, with_addends(work, row, v, product));
}
