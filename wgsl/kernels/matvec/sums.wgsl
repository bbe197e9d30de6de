// Adding up the lanes' sums in workgroup memory, in a fixed order: first into FOLDS for each team, and
// then into one.
//
// Given  LANES, ROWS, THREADS, UNROLL, VECTORS

{% include "kernels/matvec/vectors.wgsl" %}

const SUM_QUADS = (VECTORS * UNROLL + 3u) / 4u;
const FOLDS = min(LANES, 8u);

// A lane's sums, by vector and row.
alias Sums = array<f32, 4u * SUM_QUADS>;

fn write_outputs(work: Work, thread: u32, sums: ptr<function, Sums>) {
    {% filter unroll("n", (VECTORS * UNROLL + 3) // 4) %}
        quads[n * THREADS + thread] = vec4((*sums)[4u * n], (*sums)[4u * n + 1u], (*sums)[4u * n + 2u], (*sums)[4u * n + 3u]);
    {% endfilter %}
    workgroupBarrier();
    for (var item = thread; item < SUM_QUADS * THREADS / LANES * FOLDS; item += THREADS) {
        let first = item / FOLDS * LANES + item % FOLDS;
        var sum = quads[first];
        for (var i = FOLDS; i < LANES; i += FOLDS) {
            sum += quads[first + i];
        }
        quads[first] = sum;
    }
    workgroupBarrier();
    for (var item = thread; item < VECTORS * ROWS; item += THREADS) {
        let row = item % ROWS;
        let number = item / ROWS * UNROLL + row % UNROLL;
        var sum = 0.0;
        for (var i = 0u; i < FOLDS; i++) {
            sum += quads[number / 4u * THREADS + row / UNROLL * LANES + i][number % 4u];
        }
        store_product(work, row, item / ROWS, sum);
    }
}
