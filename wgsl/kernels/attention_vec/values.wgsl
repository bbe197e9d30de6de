// The weighted sums of the values.
//
// A lane takes V_ROUNDS slices of each value, and so sums OWN_QUADS quads of each row. At the end the
// teams' sums meet in `memory.floats`, AT_ONCE quads of each thread at a time.
//
// Given  AT_ONCE, DEFERS_SCALE, OWN_QUADS, ROWS, THREADS, V_LANES, V_ROUNDS, WIDE_VALUES, v_SLICE_QUADS
// Needs  V_TEAMS, memory

{% with operand = v %}{% include "kernels/attention_vec/reader.wgsl" %}{% endwith %}
{% include "kernels/attention_vec/product.wgsl" %}
{% include "lib/attention/online_softmax.wgsl" %}
{% include "lib/attention/split_k.wgsl" %}
{% include "lib/finite.wgsl" %}
{% include "lib/floats.wgsl" %}

alias Sums = array<vec4<f32>, ROWS * OWN_QUADS>;

// What weights are multiplied by: 1, or in a second attempt SHRINKAGE, which leaves their sum below 1.
var<private> gain: f32;
const SHRINKAGE = 0x1p-43f;

fn start_values(thread: u32, retry: u32) {
    gain = select(1.0, SHRINKAGE, WIDE_VALUES && retry != 0u);
    {% if WIDE_VALUES %}
    if thread == 0u {
        atomicStore(&found_large, 0u);
    }
    {% endif %}
}

fn store_weights(row: u32, key: u32, values: vec4<f32>) {
    memory.weights[row * KEY_QUADS + key / 4u] = values * gain;
}

fn add_values(work: Work, tile: Tile, key: u32, rank: u32, sums: ptr<function, Sums>) {
    let rows = v_four_rows(work, tile, key);
    {% filter unroll("round", V_ROUNDS) %}
        // A lane past the row's end repeats the last slice, and its sums are never used.
        let slice = min(rank + round * V_LANES, v_SLICES - 1u);
        let blocks = v_four_blocks(rows, slice);
        var weights: array<vec4<f32>, ROWS>;
        var offsets: array<f32, ROWS>;
        {% filter unroll("row", ROWS) %}
            weights[row] = memory.weights[row * KEY_QUADS + key / 4u];
            {% if DEFERS_SCALE %}
            let scales = v_four_scales(blocks);
            offsets[row] = dot(weights[row], scales[1]);
            weights[row] *= scales[0];
            {% endif %}
        {% endfilter %}
        {% filter unroll("n", v.SLICE_QUADS) %}
            let by_key = v_four_quads(blocks, slice, n);
            {% filter unroll("row", ROWS) %}
                let i = row * OWN_QUADS + round * v_SLICE_QUADS + n;
                (*sums)[i] = add_product(select((*sums)[i], (*sums)[i] + offsets[row], DEFERS_SCALE), by_key, weights[row]);
            {% endfilter %}
        {% endfilter %}
    {% endfilter %}
}

// Adds up the teams' shares of the quads from number `first`, and writes them out.
fn store_gathered(work: Work, thread: u32, first: u32) {
    for (var item = thread; item < AT_ONCE * V_LANES; item += THREADS) {
        let i = item / V_LANES;
        let row = (first + i) / OWN_QUADS;
        let own = (first + i) % OWN_QUADS;
        let slice = item % V_LANES + own / v_SLICE_QUADS * V_LANES;
        if row < ROWS && slice < v_SLICES {
            var sum = vec4(0.0);
            for (var team = 0u; team < V_TEAMS; team++) {
                sum += read_floats(4u * (i * THREADS + team * V_LANES + item % V_LANES));
            }
            store_output(work, row, v_slice_column(slice, own % v_SLICE_QUADS), sum * (row_factors[row] / gain));
        }
    }
}

// Adds up the teams' sums, as many at a time as there is room for, and writes the output.
fn store_sums(work: Work, thread: u32, sums: ptr<function, Sums>) {
    {% filter unroll("turn", (ROWS * OWN_QUADS + AT_ONCE - 1) // AT_ONCE) %}
        const first = turn * AT_ONCE;
        {% filter unroll("i", AT_ONCE) %}
            write_floats(4u * (i * THREADS + thread), (*sums)[min(first + i, ROWS * OWN_QUADS - 1u)]);
        {% endfilter %}
        workgroupBarrier();
        store_gathered(work, thread, first);
        workgroupBarrier();
    {% endfilter %}
}

{% if WIDE_VALUES %}
// Sums from this size up may overflow when the teams' are added.
const TOO_LARGE = 0x1p118f;
var<workgroup> found_large: atomic<u32>;
var<workgroup> is_large: u32;

// After a barrier: whether any thread's sums are TOO_LARGE.
fn sums_overflow(thread: u32, sums: ptr<function, Sums>) -> bool {
    var peak = 0u;
    {% filter unroll("i", ROWS * OWN_QUADS) %}
        peak = max(peak, peak_bits((*sums)[i]));
    {% endfilter %}
    if peak >= bitcast<u32>(TOO_LARGE) {
        atomicStore(&found_large, 1u);
    }
    workgroupBarrier();
    if thread == 0u {
        is_large = atomicLoad(&found_large);
    }
    return workgroupUniformLoad(&is_large) != 0u;
}
{% endif %}
