// The queries, as f16 matrices in registers.
//
// A query is scaled by a power of two and split into a leading part and a residual, which together
// keep 22 bits. If the rows leave the lower half of a matrix spare, the residuals go there. Otherwise
// there are two PARTS, each with matrices of its own.
//
// Given  OWN_K_STEPS, PARTS, PITCH, QUERY_ROUNDS, QUERY_THREADS, ROWS, SIDE, THREADS, k_LEN,
//        k_QUANTIZED
// Needs  STAGE, memory

{% with operand = k %}{% include "lib/stage_tile.wgsl" %}{% endwith %}
{% include "lib/attention/work.wgsl" %}
{% include "kernels/attention_matrix/shares.wgsl" %}

const HAS_SPARE_ROWS = PARTS == 1u;
// Sets of parts.
const LEADING_PART = 1u;
const RESIDUAL_PART = 2u;
const QUERY_QUADS = k_LEN / 4u;

// The bits of the largest magnitude in each query.
var<workgroup> query_peaks: array<atomic<u32>, {{ len.query_peaks }}>;
// What each row's dot products are multiplied by.
var<workgroup> score_scales: array<f32, {{ len.score_scales }}>;
// The bits of the largest Euclidean norm of any query, times the scale.
var<workgroup> query_norm: atomic<u32>;

alias QueryValues = array<vec4<f32>, QUERY_ROUNDS>;
alias Queries = array<Left, PARTS * OWN_K_STEPS>;

// QUERY_THREADS threads share each row. Those left over repeat the last row or quad.
fn query_row(thread: u32) -> u32 {
    return min(thread / QUERY_THREADS, ROWS - 1u);
}

fn query_column(thread: u32, round: u32) -> u32 {
    let column = thread % QUERY_THREADS + round * QUERY_THREADS;
    return select(min(column, QUERY_QUADS - 1u), column, (round + 1u) * QUERY_THREADS <= QUERY_QUADS);
}

fn fetch_queries(work: Work, thread: u32) -> QueryValues {
    var values: QueryValues;
    {% filter unroll("round", QUERY_ROUNDS) %}
        values[round] = k_in_order(load_query(work, query_row(thread), query_column(thread, round)));
    {% endfilter %}
    if thread < ROWS {
        atomicStore(&query_peaks[thread], 0u);
        atomicStore(&query_norm, 0u);
    }
    return values;
}

// After a barrier: scales and splits the queries, and loads the subgroup's share of them.
fn load_queries(values: QueryValues, thread: u32, gain: f32, queries: ptr<function, Queries>) {
    let row = query_row(thread);
    var sizes = vec4(0.0);
    {% filter unroll("round", QUERY_ROUNDS) %}
        sizes = max(sizes, abs(values[round]));
    {% endfilter %}
    if k_QUANTIZED {
        share_squares(values, thread);
    }
    atomicMax(&query_peaks[row], bitcast<u32>(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w))));
    workgroupBarrier();

    // The exponent of the unit in which the row's peak is from 2^14 to 2^15.
    let exponent = max(atomicLoad(&query_peaks[row]) >> 23u, 15u) - 14u;
    if thread == row * QUERY_THREADS {
        score_scales[row] = params.scale / gain * bitcast<f32>(exponent << 23u);
    }
    let per_unit = bitcast<f32>((254u - exponent) << 23u);
    if k_QUANTIZED && THREADS - 1u - thread < ROWS {
        find_norm(THREADS - 1u - thread);
    }
    let share = find_share(thread);
    {% filter unroll("part", PARTS) %}
        if thread < ROWS * QUERY_THREADS {
            {% filter unroll("round", QUERY_ROUNDS) %}
                if thread % QUERY_THREADS + round * QUERY_THREADS < QUERY_QUADS {
                    stage_query(values[round] * per_unit, STAGE + row * PITCH + query_column(thread, round), part);
                }
            {% endfilter %}
        }
        workgroupBarrier();
        {% filter unroll("own", OWN_K_STEPS) %}
            let start = STAGE + share.row_tile * SIDE * PITCH + min(k_step(share, own), K_STEPS - 1u) * SIDE_QUADS;
            (*queries)[part * OWN_K_STEPS + own] = load_left(start, PITCH);
        {% endfilter %}
        workgroupBarrier();
    {% endfilter %}
}

// Stages a quad's leading part, its residual, or both if there is room.
fn stage_query(quad: vec4<f32>, index: u32, part: u32) {
    // Rounding by the bits, unlike a conversion and its reverse, cannot be undone by fast math.
    // It may turn a NaN into a number, but such a query's norm is a NaN, and so its residual counts.
    let leading = bitcast<vec4<f32>>((bitcast<vec4<u32>>(quad) + 0x1000u) & vec4(0xffffe000u));
    stage(index, vec4<f16>(select(leading, quad - leading, part == 1u)));
    if HAS_SPARE_ROWS {
        stage(index + SIDE / 2u * PITCH, vec4<f16>(quad - leading));
    }
}

// Leaves the sum of squares of the thread's elements, scaled, in `memory.floats`.
fn share_squares(values: QueryValues, thread: u32) {
    var squares = 0.0;
    {% filter unroll("round", QUERY_ROUNDS) %}
        let quad = values[round] * params.scale;
        if thread % QUERY_THREADS + round * QUERY_THREADS < QUERY_QUADS {
            squares += dot(quad, quad);
        }
    {% endfilter %}
    memory.floats[thread] = squares;
}

// After `share_squares` and a barrier: raises `query_norm` to the row's.
fn find_norm(row: u32) {
    var squares = vec4(0.0);
    {% filter unroll("i", QUERY_THREADS) %}
        squares[i % 4u] += memory.floats[row * QUERY_THREADS + i];
    {% endfilter %}
    let sum = (squares.x + squares.y) + (squares.z + squares.w);
    atomicMax(&query_norm, bitcast<u32>(sqrt(sum)) & 0x7fffffffu);
}
