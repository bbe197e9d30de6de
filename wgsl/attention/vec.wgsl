// FA-vec: attention in f32 arithmetic, decoding K and V in registers.
//
// A team of lanes shares each key, a slice to a lane: K_LANES for scores and V_LANES for values,
// which are 32 over ggml's NE. A team takes four keys at a time, so that each query element and
// each weight fetched from workgroup memory serves four products. Every decoded element serves
// all ROWS rows.
//
// A lane takes K_ROUNDS slices of a key and V_ROUNDS of a value, and so sums OWN_QUADS of each row.
//
// Needs  share_scores(row, key, rank, sums), which leaves PLANES partial sums of each score

const K_TEAMS = THREADS / K_LANES;
const V_TEAMS = THREADS / V_LANES;
const QUERY_QUADS = k_LEN / 4u;

struct Memory {
    // Scaled queries, in the order that makes a team's reads neighbours.
    queries: array<vec4<f32>, ROWS * QUERY_QUADS>,
    weights: array<vec4<f32>, ROWS * KEY_QUADS>,
    // Planes of partial scores, PLANE_PITCH apart. At the end, the teams' shares of the output.
    pool: array<f32, POOL>,
}

var<workgroup> memory: Memory;

alias Sums = array<vec4<f32>, ROWS * OWN_QUADS>;

fn score_index(plane: u32, row: u32, key: u32) -> u32 {
    return plane * PLANE_PITCH + row * TILE + key;
}

fn score(row: u32, key: u32) -> vec4<f32> {
    var sum = read_pool(score_index(0u, row, key));
    for (var plane = 1u; plane < PLANES; plane++) {
        sum += read_pool(score_index(plane, row, key));
    }
    return sum;
}

// What weights are multiplied by: 1, or SHRINKAGE in a second attempt.
var<private> gain: f32;
// It leaves the sum of all weights below 1.
const SHRINKAGE = 0x1p-43f;
// Sums from this size up may overflow when the teams' are added.
const TOO_LARGE = 0x1p118f;
// Whether any thread has such a sum.
var<workgroup> found_large: atomic<u32>;
var<workgroup> is_large: u32;

fn store_weights(row: u32, key: u32, values: vec4<f32>) {
    memory.weights[row * KEY_QUADS + key / 4u] = values * gain;
}

fn load_queries(work: Work, thread: u32) {
    for (var i = thread; i < ROWS * QUERY_QUADS; i += THREADS) {
        let column = k_slice_column(i % k_SLICES, i % QUERY_QUADS / k_SLICES);
        memory.queries[i] = params.scale * load_query(work, i / QUERY_QUADS, column);
    }
}

// `sum + matrix * vector`, in the fewest operations.
fn add_product(sum: vec4<f32>, matrix: mat4x4<f32>, vector: vec4<f32>) -> vec4<f32> {
    let half = fma(matrix[1], vector.yyyy, fma(matrix[0], vector.xxxx, sum));
    return fma(matrix[3], vector.wwww, fma(matrix[2], vector.zzzz, half));
}

fn score_keys(work: Work, tile: Tile, key: u32, rank: u32) {
    let rows = k_four_rows(work, tile, key);
    var sums: array<vec4<f32>, ROWS>;
    for (var round = 0u; round < K_ROUNDS; round++) {
        let slice = rank + round * K_LANES;
        if k_SLICES % K_LANES == 0u || slice < k_SLICES {
            {% filter unroll("n", k_SLICE_QUADS) %}
                let by_element = transpose(k_four_quads(rows, slice, n));
                {% filter unroll("row", ROWS) %}
                    sums[row] = add_product(sums[row], by_element, memory.queries[row * QUERY_QUADS + n * k_SLICES + slice]);
                {% endfilter %}
            {% endfilter %}
        }
    }
    {% filter unroll("row", ROWS) %}
        share_scores(row, key, rank, sums[row]);
    {% endfilter %}
}

fn add_values(work: Work, tile: Tile, key: u32, rank: u32, sums: ptr<function, Sums>) {
    let rows = v_four_rows(work, tile, key);
    {% filter unroll("round", V_ROUNDS) %}
        // A lane past the row's end repeats the last slice, and its sums are never used.
        let slice = min(rank + round * V_LANES, v_SLICES - 1u);
        {% filter unroll("n", v_SLICE_QUADS) %}
            let by_key = v_four_quads(rows, slice, n);
            {% filter unroll("row", ROWS) %}
                let i = row * OWN_QUADS + round * v_SLICE_QUADS + n;
                (*sums)[i] = add_product((*sums)[i], by_key, memory.weights[row * KEY_QUADS + key / 4u]);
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
                sum += read_pool(4u * (i * THREADS + team * V_LANES + item % V_LANES));
            }
            store_output(work, row, v_slice_column(slice, own % v_SLICE_QUADS), sum * (row_factors[row] / gain));
        }
    }
}

// Adds up the teams' sums, as many at a time as the pool holds, and writes the output.
fn store_sums(work: Work, thread: u32, sums: ptr<function, Sums>) {
    {% filter unroll("turn", (ROWS * OWN_QUADS + AT_ONCE - 1) // AT_ONCE) %}
        const first = turn * AT_ONCE;
        {% filter unroll("i", AT_ONCE) %}
            write_pool(4u * (i * THREADS + thread), (*sums)[min(first + i, ROWS * OWN_QUADS - 1u)]);
        {% endfilter %}
        workgroupBarrier();
        store_gathered(work, thread, first);
        workgroupBarrier();
    {% endfilter %}
}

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

// With values near the top of f32's range, a first attempt overflows and asks for a second.
fn attend(work: Work, thread: u32, retry: u32) -> u32 {
    gain = select(1.0, SHRINKAGE, WIDE_VALUES && retry != 0u);
    if WIDE_VALUES && thread == 0u {
        atomicStore(&found_large, 0u);
    }
    load_queries(work, thread);
    var total = start_softmax(thread);
    var sums: Sums;

    let walk = plan_walk(work);
    for (var batch = 0u; has_tile(work, walk, batch); batch += BATCH) {
        let survey = survey_batch(work, walk, batch, thread);
        for (var remaining = survey.busy; remaining != 0u; remaining &= remaining - 1u) {
            let tile = next_tile(work, walk, batch, survey, remaining);
            for (var first = 0u; first < TILE; first += 4u * K_TEAMS) {
                let key = first + 4u * (thread / K_LANES);
                if 4u * K_TEAMS <= TILE || key < TILE {
                    score_keys(work, tile, key, thread % K_LANES);
                }
            }
            workgroupBarrier();
            var logits = find_logits(thread);
            if tile.edged {
                mask_logits(work, tile, thread, &logits);
            }
            raise_reference(tile, thread, total, logits);
            workgroupBarrier();
            total = weigh(thread, follow_reference(tile, thread, total), logits);
            workgroupBarrier();
            if must_rescale(tile) {
                {% filter unroll("i", ROWS * OWN_QUADS) %}
                    sums[i] *= row_factors[i / OWN_QUADS];
                {% endfilter %}
            }
            for (var first = 0u; first < TILE; first += 4u * V_TEAMS) {
                let key = first + 4u * (thread / V_LANES);
                if 4u * V_TEAMS <= TILE || key < TILE {
                    add_values(work, tile, key, thread % V_LANES, &sums);
                }
            }
        }
    }
    share_total(thread, total);
    workgroupBarrier();
    if WIDE_VALUES && retry == 0u {
        if sums_overflow(thread, &sums) {
            return 1u;
        }
    }
    if leads_row(thread) {
        conclude(work, thread, total);
    }
    workgroupBarrier();
    store_sums(work, thread, &sums);
    return 0u;
}
