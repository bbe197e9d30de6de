// What the kernels of a product share: a workgroup's rows and vectors, reading x, and writing the output.
//
// Given  ACCUMULATE, BATCHED, COLUMNS, LANES, ROWS, ROW_RUNS, RUN_QUADS, SINGLES, VECTORS
// Needs  the bindings output, x

{% include "lib/params.wgsl" %}
{% include "lib/grid.wgsl" %}
{% include "lib/runs.wgsl" %}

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
    let batches = select(1u, params.batches, BATCHED);
    return Work(number / batches * ROWS, number % batches * VECTORS);
}

// A run's quads are numbered group by group.
fn weights_quad(row: w_Block, run: u32, quad: u32) -> Place {
    return place_in_run(row, run, quad / RUN_QUADS, quad % RUN_QUADS);
}

fn ends_segment(quad: u32) -> bool {
    return (quad + 1u) % SEGMENT_QUADS == 0u;
}

// A quad of a run of the workgroup's vector `v`. The last run and vector stand in for those past the
// end. With SINGLES, a row is no whole number of quads, and each element stands in for one.
fn read_x(work: Work, v: u32, run: u32, quad: u32) -> vec4<f32> {
    let vector = min(work.first_vector + v, params.vectors - 1u);
    let first = (params.x_skip / 4u + vector * COLUMNS) / select(4u, 1u, SINGLES);
    let in_row = select(min(run, ROW_RUNS - 1u), run, ROW_RUNS % LANES == 0u);
    return vec4<f32>(x[first + quad_in_row(in_row, quad)]);
}

// Stores the product of the workgroup's row number `row` and its vector `v`, if there are such.
fn store_product(work: Work, row: u32, v: u32, product: f32) {
    let vector = work.first_vector + v;
    if work.first_row + row < params.rows && vector < params.vectors {
        let index = params.output_skip / 4u + vector * params.output_stride + work.first_row + row;
        var sum = product;
        if ACCUMULATE {
            sum += output[index];
        }
        output[index] = sum;
    }
}
