// The queries of the matrix kernel, as f16 matrices in registers.
//
// A query is scaled by a power of two and split into two f16 parts, which keeps 21 bits. The
// residue goes in the lower half of the matrix if the rows leave that FREE, else in a second one.

const FREE = PARTS == 1u;
const QUERY_QUADS = k_LEN / 4u;

// The bits of the largest magnitude in each query.
var<workgroup> query_peaks: array<atomic<u32>, ROWS>;
// What each row's dot products are multiplied by.
var<workgroup> score_scales: array<f32, ROWS>;
// Each query's sum of squares, in fixed point so that the order of the terms does not matter.
var<workgroup> query_squares: array<atomic<u32>, ROWS>;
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
        atomicStore(&query_squares[thread], 0u);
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
    atomicMax(&query_peaks[row], bitcast<u32>(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w))));
    workgroupBarrier();

    // The exponent of the unit in which the row's peak is from 2^14 to 2^15.
    let exponent = max(atomicLoad(&query_peaks[row]) >> 23u, 15u) - 14u;
    if thread == row * QUERY_THREADS {
        score_scales[row] = params.scale / gain * bitcast<f32>(exponent << 23u);
    }
    let per_unit = bitcast<f32>((254u - exponent) << 23u);
    if k_CODED && thread < ROWS * QUERY_THREADS {
        var squares = 0.0;
        {% filter unroll("round", QUERY_ROUNDS) %}
            let quad = values[round] * per_unit;
            squares += select(0.0, dot(quad, quad), thread % QUERY_THREADS + round * QUERY_THREADS < QUERY_QUADS);
        {% endfilter %}
        atomicAdd(&query_squares[row], u32(squares / 1024.0));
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
        if k_CODED && part == 0u && thread < ROWS {
            let norm = 32.0 * sqrt(f32(atomicLoad(&query_squares[thread])));
            atomicMax(&query_norm, bitcast<u32>(abs(norm * score_scales[thread] * gain)));
        }
        {% filter unroll("own", OWN_K_STEPS) %}
            let start = STAGE + share.row_tile * SIDE * PITCH + min(k_step(share, own), K_STEPS - 1u) * SIDE_QUADS;
            (*queries)[part * OWN_K_STEPS + own] = load_left(start, PITCH);
        {% endfilter %}
        workgroupBarrier();
    {% endfilter %}
}

// Stages a quad's leading part, its residue, or both if there is room.
fn stage_query(quad: vec4<f32>, index: u32, part: u32) {
    // Masking, unlike rounding and subtracting, cannot be undone by fast math.
    let leading = bitcast<vec4<f32>>(bitcast<vec4<u32>>(quad) & vec4(0xffffe000u));
    stage(index, vec4<f16>(select(leading, quad - leading, part == 1u)));
    if FREE {
        stage(index + SIDE / 2u * PITCH, vec4<f16>(quad - leading));
    }
}
