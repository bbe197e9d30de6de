// Attention on cooperative matrices of f16, with sums in f32.
//
// All threads decode a tile of K into workgroup memory, while the next tile's bytes are on their
// way. For scores, subgroups share out the keys and, in DIM_GROUPS, the dimensions; each holds its
// part of the queries in registers. V then takes K's place, unless it is a view of K, and subgroups
// share out its columns, so each output element is summed by just one.
//
// A query is scaled by a power of two and split into two f16 parts, which keeps 21 bits. The
// residue goes in the lower half of the matrix if the rows leave that FREE, else in a second one.
//
// Matrices are SIDE square. The rows fill ROW_TILES of them, and a row of K or V is so many steps long.

const SUBGROUPS = THREADS / WIDTH;
const SIDE_QUADS = SIDE / 4u;
const FREE = PARTS == 1u;
const KEY_GROUPS = SUBGROUPS / DIM_GROUPS;
const K_STEPS = k_LEN / SIDE;
const V_STEPS = select(v_LEN, k_LEN, V_IS_K) / SIDE;
const QUERY_QUADS = k_LEN / 4u;
const WEIGHT_PITCH = TILE / 4u + 2u;
const LARGEST_F16 = 65504.0;

// Rows are padded, so that neighbours start in different banks.
var<workgroup> staged: array<vec4<f16>, STAGED_ROWS * PITCH>;
var<workgroup> weights: array<vec4<f16>, ROW_TILES * SIDE * WEIGHT_PITCH>;
// A plane of scores for each group of dimensions, or a matrix of sums for each subgroup.
var<workgroup> pool: array<f32, POOL>;
// The bits of the largest magnitude in each query.
var<workgroup> query_peaks: array<atomic<u32>, ROWS>;
// Bit 0 is set if K has overflowed f16, and bit 1 if V has.
var<workgroup> overflows: atomic<u32>;

alias QueryValues = array<vec4<f32>, QUERY_ROUNDS>;
alias Queries = array<Left, ROW_TILES * PARTS * OWN_K_STEPS>;
alias Sums = array<Product, ROW_TILES * OWN_V_STEPS>;

fn read_pool(index: u32) -> vec4<f32> {
    return vec4(pool[index], pool[index + 1u], pool[index + 2u], pool[index + 3u]);
}

// The power of two that the row's query is divided by, to bring its peak between 2^14 and 2^15.
fn query_unit(row: u32) -> f32 {
    return bitcast<f32>((max(atomicLoad(&query_peaks[row]) >> 23u, 15u) - 14u) << 23u);
}

// What each row's dot products are multiplied by.
var<workgroup> score_scales: array<f32, ROWS>;

fn score(row: u32, key: u32) -> vec4<f32> {
    var sum = vec4(0.0);
    for (var plane = 0u; plane < DIM_GROUPS; plane++) {
        let index = (plane * ROW_TILES * SIDE + row) * SCORE_PITCH + key;
        sum += read_pool(index);
        if FREE {
            sum += read_pool(index + SIDE / 2u * SCORE_PITCH);
        }
    }
    return sum * score_scales[row];
}

fn store_weights(row: u32, key: u32, values: vec4<f32>) {
    weights[row * WEIGHT_PITCH + key / 4u] = vec4<f16>(values);
}

fn fetch_queries(work: Work, thread: u32) -> QueryValues {
    var values: QueryValues;
    {% filter unroll("round", QUERY_ROUNDS) %}
        let i = min(thread + round * THREADS, ROWS * QUERY_QUADS - 1u);
        values[round] = k_in_order(load_query(work, i / QUERY_QUADS, k_staged_column(i % QUERY_QUADS)));
    {% endfilter %}
    if thread < ROWS {
        atomicStore(&query_peaks[thread], 0u);
    }
    return values;
}

// After a barrier: scales and splits the queries, and loads the subgroup's part of them.
// Matrix rows past ROWS hold leftovers. They affect only their own results, which nothing reads.
fn load_queries(values: QueryValues, thread: u32, gain: f32, queries: ptr<function, Queries>) {
    {% filter unroll("round", QUERY_ROUNDS) %}
        let i = min(thread + round * THREADS, ROWS * QUERY_QUADS - 1u);
        let sizes = abs(values[round]);
        var peak = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
        peak = max(peak, subgroupShuffleXor(peak, 1u));
        if thread % 2u == 0u {
            atomicMax(&query_peaks[i / QUERY_QUADS], bitcast<u32>(peak));
        }
    {% endfilter %}
    workgroupBarrier();
    if thread < ROWS {
        score_scales[thread] = params.scale * query_unit(thread) / gain;
    }
    {% filter unroll("round", QUERY_ROUNDS) %}
        let i = min(thread + round * THREADS, ROWS * QUERY_QUADS - 1u);
        let scaled = values[round] / query_unit(i / QUERY_QUADS);
        // Masking, unlike rounding and subtracting, cannot be undone by fast math.
        let leading = bitcast<vec4<f32>>(bitcast<vec4<u32>>(scaled) & vec4(0xffffe000u));
        let index = i / QUERY_QUADS * PITCH + i % QUERY_QUADS;
        staged[index] = vec4<f16>(leading);
        staged[index + select(ROW_TILES * SIDE, SIDE / 2u, FREE) * PITCH] = vec4<f16>(scaled - leading);
    {% endfilter %}
    workgroupBarrier();
    {% filter unroll("i", ROW_TILES * PARTS * OWN_K_STEPS) %}
        let step = min(k_step(thread, i % OWN_K_STEPS), K_STEPS - 1u);
        (*queries)[i] = coopLoadT<Left>(&staged[i / OWN_K_STEPS * SIDE * PITCH + step * SIDE_QUADS], PITCH);
    {% endfilter %}
    workgroupBarrier();
}

fn k_step(thread: u32, own: u32) -> u32 {
    return thread / WIDTH % DIM_GROUPS + own * DIM_GROUPS;
}

fn v_step(thread: u32, own: u32) -> u32 {
    return thread / WIDTH + own * SUBGROUPS;
}

fn score_keys(thread: u32, queries: ptr<function, Queries>) {
    {% filter unroll("round", KEY_ROUNDS) %}
        let key = SIDE * (thread / WIDTH / DIM_GROUPS + round * KEY_GROUPS);
        var scores: array<Product, ROW_TILES>;
        {% filter unroll("own", OWN_K_STEPS) %}
            let step = k_step(thread, own);
            if K_STEPS % DIM_GROUPS == 0u || step < K_STEPS {
                let keys = coopLoad<Right>(&staged[key * PITCH + step * SIDE_QUADS], PITCH);
                {% filter unroll("i", ROW_TILES * PARTS) %}
                    scores[i % ROW_TILES] = coopMultiplyAdd((*queries)[i * OWN_K_STEPS + own], keys, scores[i % ROW_TILES]);
                {% endfilter %}
            }
        {% endfilter %}
        {% filter unroll("i", ROW_TILES) %}
            let plane = thread / WIDTH % DIM_GROUPS;
            coopStoreT(scores[i], &pool[(plane * ROW_TILES + i) * SIDE * SCORE_PITCH + key], SCORE_PITCH);
        {% endfilter %}
    {% endfilter %}
}

fn add_values(thread: u32, sums: ptr<function, Sums>) {
    {% filter unroll("round", TILE // SIDE) %}
        const key = round * SIDE;
        var left: array<Left, ROW_TILES>;
        {% filter unroll("i", ROW_TILES) %}
            left[i] = coopLoadT<Left>(&weights[i * SIDE * WEIGHT_PITCH + key / 4u], WEIGHT_PITCH);
        {% endfilter %}
        {% filter unroll("own", OWN_V_STEPS) %}
            // A subgroup past the last column repeats it, and those sums are never used.
            let step = min(v_step(thread, own), V_STEPS - 1u);
            let values = coopLoadT<Right>(&staged[key * PITCH + step * SIDE_QUADS], PITCH);
            {% filter unroll("i", ROW_TILES) %}
                (*sums)[own * ROW_TILES + i] = coopMultiplyAdd(left[i], values, (*sums)[own * ROW_TILES + i]);
            {% endfilter %}
        {% endfilter %}
    {% endfilter %}
}

// A matrix's elements can be reached only through memory: each subgroup has a corner of the pool.
fn corner(thread: u32) -> u32 {
    return thread / WIDTH * SIDE * SIDE;
}

fn rescale(thread: u32, sums: ptr<function, Sums>) {
    {% filter unroll("i", ROW_TILES * OWN_V_STEPS) %}
        coopStoreT((*sums)[i], &pool[corner(thread)], SIDE);
        workgroupBarrier();
        for (var element = thread % WIDTH; element < SIDE * min(SIDE, ROWS); element += WIDTH) {
            pool[corner(thread) + element] *= row_factors[min(i % ROW_TILES * SIDE + element / SIDE, ROWS - 1u)];
        }
        workgroupBarrier();
        (*sums)[i] = coopLoadT<Product>(&pool[corner(thread)], SIDE);
        workgroupBarrier();
    {% endfilter %}
}

fn store_sums(work: Work, thread: u32, gain: f32, sums: ptr<function, Sums>) {
    {% filter unroll("i", ROW_TILES * OWN_V_STEPS) %}
        let step = v_step(thread, i / ROW_TILES);
        coopStoreT((*sums)[i], &pool[corner(thread)], SIDE);
        workgroupBarrier();
        for (var quad = thread % WIDTH; quad < SIDE_QUADS * min(SIDE, ROWS); quad += WIDTH) {
            let row = i % ROW_TILES * SIDE + quad / SIDE_QUADS;
            let position = step * SIDE_QUADS + quad % SIDE_QUADS;
            let column = select(v_staged_column(position), k_staged_column(position), V_IS_K);
            if row < ROWS && step < V_STEPS && column < v_LEN / 4u {
                let sum = v_in_order(read_pool(corner(thread) + 4u * quad));
                store_output(work, row, column, sum * (row_factors[row] / gain));
            }
        }
        workgroupBarrier();
    {% endfilter %}
}

// K and V are fetched together, since NVIDIA's GPUs wait for all loads under way or for none.
fn fetch_tile(work: Work, tile: Tile, thread: u32) {
    k_fetch_tile(work, tile, thread);
    if !V_IS_K {
        v_fetch_tile(work, tile, thread);
    }
}

// Attends with K and V multiplied by `gains` while they are f16. Returns the bits of `overflows`.
fn attend(work: Work, thread: u32, gains: vec2<f32>) -> u32 {
    let walk = plan_walk(work);
    let query_values = fetch_queries(work, thread);
    // Most walks begin with a tile whose keys are all live: fetch it on that guess.
    if !PAGED {
        fetch_tile(work, Tile(0u, tile_start(work, walk, 0u), false, 0u), thread);
    }
    if thread == 0u {
        atomicStore(&overflows, 0u);
    }
    var total = start_softmax(thread);
    var survey = survey_batch(work, walk, 0u, thread);
    var queries: Queries;
    load_queries(query_values, thread, gains.x, &queries);
    var sums: Sums;
    var bounds = vec2(0.0);

    for (var batch = 0u; has_tile(work, walk, batch); batch += BATCH) {
        if batch != 0u {
            survey = survey_batch(work, walk, batch, thread);
        }
        if survey.busy != 0u && (PAGED || batch != 0u || (survey.edged & 1u) != 0u) {
            fetch_tile(work, next_tile(work, walk, batch, survey, survey.busy), pinned(thread, batch));
        }
        for (var remaining = survey.busy; remaining != 0u;) {
            let tile = next_tile(work, walk, batch, survey, remaining);
            remaining &= remaining - 1u;
            k_receive();
            v_receive();
            bounds.x = max(bounds.x, k_stage_tile(thread, gains.x));
            if remaining != 0u {
                fetch_tile(work, next_tile(work, walk, batch, survey, remaining), thread);
            }
            workgroupBarrier();
            score_keys(thread, &queries);
            workgroupBarrier();
            let logits = find_logits(work, tile, thread, total);
            if !V_IS_K {
                bounds.y = max(bounds.y, v_stage_tile(thread, gains.y));
            }
            workgroupBarrier();
            total = weigh(tile, thread, total, logits);
            workgroupBarrier();
            if must_rescale(tile) {
                rescale(pinned(thread, tile.first_key), &sums);
            }
            add_values(thread, &sums);
            workgroupBarrier();
        }
    }

    let overflowed = pack_bits(vec4(bounds * gains, 0.0, 0.0) > vec4(LARGEST_F16));
    if overflowed != 0u {
        atomicOr(&overflows, overflowed);
    }
    conclude(work, pinned(thread, survey.anchor), total);
    let outcome = atomicLoad(&overflows);
    store_sums(work, pinned(thread, survey.anchor), select(gains.y, gains.x, V_IS_K), &sums);
    return outcome;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
) {
    let work = find_work(id, grid);
    if is_idle(work) {
        return;
    }
    k_prepare(thread, THREADS);
    v_prepare(thread, THREADS);
    // A block's values can exceed f16's range. Then a second attempt scales them down,
    // and overwrites the first one's result.
    var scaled = 0u;
    loop {
        let gains = select(vec2(1.0), vec2(1.0 / CODE_UNIT), (vec2(scaled) & vec2(1u, 2u)) != vec2(0u));
        let overflowed = attend(work, pinned(thread, scaled), gains);
        if overflowed == 0u || scaled != 0u {
            break;
        }
        scaled = overflowed;
    }
}
