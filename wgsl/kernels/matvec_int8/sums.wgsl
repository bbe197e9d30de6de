// Adding up the lanes' sums, in a fixed order. After each round, a few threads fold every FOLD
// neighbouring lanes into one total, so that a workgroup can take many rows in little memory.
//
// Given  DEPTH, FOLD, FOLD_PITCH, LANES, ROWS, THREADS, UNROLL, VECTORS

{% include "lib/product.wgsl" %}

// The totals that one sum from every thread makes.
const FOLDS = THREADS / FOLD;

// The last round's sums, by vector, row and lane. Each FOLD of them start FOLD_PITCH apart, which
// keeps the folding threads in different banks.
var<workgroup> posted: array<f32, {{ len.posted }}>;
// Every round's, folded.
var<workgroup> totals: array<f32, {{ len.totals }}>;

fn post_sum(thread: u32, number: u32, sum: f32) {
    posted[thread / FOLD * FOLD_PITCH + thread % FOLD + number * FOLDS * FOLD_PITCH] = sum;
}

fn fold(thread: u32, turn: u32, step_number: u32) {
    {% filter unroll("n", (VECTORS * UNROLL + FOLD - 1) // FOLD) %}
        let number = n * THREADS + thread;
        if number < VECTORS * UNROLL * FOLDS {
            let vector = select(number / (UNROLL * FOLDS), 0u, VECTORS == 1u);
            let index = number + (vector * (DEPTH - UNROLL) + turn * UNROLL) * FOLDS;
            var sums = vec4(0.0);
            if step_number != 0u {
                sums.x = totals[index];
            }
            {% filter unroll("i", FOLD) %}
                sums[i % 4u] += posted[number * FOLD_PITCH + i];
            {% endfilter %}
            totals[index] = (sums.x + sums.y) + (sums.z + sums.w);
        }
    {% endfilter %}
}

fn write_outputs(work: Work, thread: u32) {
    for (var number = thread; number < VECTORS * ROWS; number += THREADS) {
        var sum = 0.0;
        for (var i = 0u; i < LANES / FOLD; i++) {
            sum += totals[number * (LANES / FOLD) + i];
        }
        let v = select(number / ROWS, 0u, VECTORS == 1u);
        store_product(work, number - v * ROWS, v, sum);
    }
}
