// Attention on cooperative matrices of f16, with sums in f32.
//
// All threads decode a tile of K into workgroup memory, while the next tile's bytes are on their
// way. For scores, subgroups share out the rows, the dimensions (in DIM_GROUPS) and the keys; each
// holds its part of the queries in registers. V then takes K's place, unless it is a view of K, and
// subgroups share out its columns, so each output element is summed by just one.
//
// Matrices are SIDE square. The rows fill ROW_TILES of them, and a row of K or V is so many steps
// long. Workgroup memory decides how many workgroups run at once, so it is used sparingly.

const SUBGROUPS = THREADS / WIDTH;
const SIDE_QUADS = SIDE / 4u;
const KEY_GROUPS = SUBGROUPS / (DIM_GROUPS * ROW_TILES);
const K_STEPS = k_LEN / SIDE;
const V_STEPS = v_LEN / SIDE;
const WEIGHT_PITCH = TILE / 4u + 2u;
const LARGEST_F16 = 65504.0;

struct Memory {
    // NVIDIA loads matrices from multiples of 16 bytes, but aligns arrays only to their elements.
    alignment: vec4<u32>,
    // The weights, then from STAGE on the tile. Rows are padded, so that neighbours start in different
    // banks. Matrix rows past ROWS hold leftovers: they affect only results that nothing reads.
    staged: array<Staged, PER_QUAD * STAGED>,
    // A plane of scores for each group of dimensions, or the sums of CORNERS subgroups.
    pool: array<f32, POOL>,
}

const STAGE = ROWS * WEIGHT_PITCH;
var<workgroup> memory: Memory;
// Bit 0 is set if K has overflowed f16, and bit 1 if V has.
var<workgroup> overflows: atomic<u32>;

alias Sums = array<Product, ROW_TILES * OWN_V_STEPS>;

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
    stage(row * WEIGHT_PITCH + key / 4u, vec4<f16>(values));
}

// A subgroup's share of the scores.
struct Share {
    row_tile: u32,
    dim_group: u32,
    key_group: u32,
}

// Shares count down, so that subgroups left without keys are those that take the softmax.
fn find_share(thread: u32) -> Share {
    let subgroup = SUBGROUPS - 1u - thread / WIDTH;
    return Share(subgroup % ROW_TILES, subgroup / ROW_TILES % DIM_GROUPS, subgroup / (ROW_TILES * DIM_GROUPS));
}

fn k_step(share: Share, own: u32) -> u32 {
    return share.dim_group + own * DIM_GROUPS;
}

fn v_step(thread: u32, own: u32) -> u32 {
    return thread / WIDTH + own * SUBGROUPS;
}

fn score_keys(thread: u32, queries: ptr<function, Queries>) {
    let share = find_share(thread);
    if KEY_GROUPS * SIDE > TILE && share.key_group * SIDE >= TILE {
        return;
    }
    {% filter unroll("round", KEY_ROUNDS) %}
        let key = SIDE * (share.key_group + round * KEY_GROUPS);
        // Products that take turns among CHAINS sums need not wait for each other.
        var scores: array<Product, CHAINS>;
        {% filter unroll("own", OWN_K_STEPS) %}
            let step = k_step(share, own);
            if (own + 1u) * DIM_GROUPS <= K_STEPS || step < K_STEPS {
                let keys = load_right_columns(STAGE + key * PITCH + step * SIDE_QUADS, PITCH);
                {% filter unroll("part", PARTS) %}
                    const chain = (own * PARTS + part) % CHAINS;
                    scores[chain] = coopMultiplyAdd((*queries)[part * OWN_K_STEPS + own], keys, scores[chain]);
                {% endfilter %}
            }
        {% endfilter %}
        {% filter unroll("other", CHAINS - 1) %}
            scores[0] = scores[0] + scores[other + 1u];
        {% endfilter %}
        let first_row = (share.dim_group * ROW_TILES + share.row_tile) * SIDE;
        coopStoreT(scores[0], &memory.pool[first_row * SCORE_PITCH + key], SCORE_PITCH);
    {% endfilter %}
}

fn add_values(thread: u32, sums: ptr<function, Sums>) {
    {% filter unroll("round", TILE // SIDE) %}
        const key = round * SIDE;
        var left: array<Left, ROW_TILES>;
        {% filter unroll("i", ROW_TILES) %}
            left[i] = load_left(i * SIDE * WEIGHT_PITCH + key / 4u, WEIGHT_PITCH);
        {% endfilter %}
        {% filter unroll("own", OWN_V_STEPS) %}
            // A subgroup past the last column repeats it, and those sums are never used.
            let step = min(v_step(thread, own), V_STEPS - 1u);
            let values = load_right(STAGE + key * PITCH + step * SIDE_QUADS, PITCH);
            {% filter unroll("i", ROW_TILES) %}
                (*sums)[own * ROW_TILES + i] = coopMultiplyAdd(left[i], values, (*sums)[own * ROW_TILES + i]);
            {% endfilter %}
        {% endfilter %}
    {% endfilter %}
}

// A matrix's elements can be reached only through memory. Subgroups take turns with the pool's corners.
const CORNER = SIDE * SIDE;

fn corner(thread: u32) -> u32 {
    return thread / WIDTH % CORNERS * CORNER;
}

fn has_turn(thread: u32, turn: u32) -> bool {
    return CORNERS == SUBGROUPS || thread / WIDTH / CORNERS == turn;
}

fn rescaled(thread: u32, row_tile: u32, sum: Product) -> Product {
    var result = sum;
    for (var turn = 0u; turn < SUBGROUPS / CORNERS; turn++) {
        if has_turn(thread, turn) {
            coopStoreT(sum, &memory.pool[corner(thread)], SIDE);
        }
        workgroupBarrier();
        for (var i = thread; i < CORNERS * CORNER; i += THREADS) {
            memory.pool[i] *= row_factors[min(row_tile * SIDE + i % CORNER / SIDE, ROWS - 1u)];
        }
        workgroupBarrier();
        if has_turn(thread, turn) {
            result = coopLoadT<Product>(&memory.pool[corner(thread)], SIDE);
        }
        workgroupBarrier();
    }
    return result;
}

// Writes out every subgroup's matrix number `number`, times `factor` and the rows' factors.
fn store_sum(work: Work, thread: u32, number: u32, factor: f32, sum: Product) {
    const QUADS = SIDE_QUADS * min(SIDE, ROWS);
    for (var turn = 0u; turn < SUBGROUPS / CORNERS; turn++) {
        if has_turn(thread, turn) {
            coopStoreT(sum, &memory.pool[corner(thread)], SIDE);
        }
        workgroupBarrier();
        for (var i = thread; i < CORNERS * QUADS; i += THREADS) {
            let row = number % ROW_TILES * SIDE + i % QUADS / SIDE_QUADS;
            let step = number / ROW_TILES * SUBGROUPS + turn * CORNERS + i / QUADS;
            let column = step * SIDE_QUADS + i % SIDE_QUADS;
            if row < ROWS && column < v_LEN / 4u {
                let quad = v_in_order(read_pool(i / QUADS * CORNER + i % QUADS * 4u));
                store_output(work, row, column, quad * (factor * row_factors[row]));
            }
        }
        workgroupBarrier();
    }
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
            // References are seldom raised, so weigh at once, and again if one was.
            let logits = find_logits(work, tile, thread, total);
            let before = total;
            total = weigh(thread, before, logits);
            if !V_IS_K {
                bounds.y = max(bounds.y, v_stage_tile(thread, gains.y));
            }
            workgroupBarrier();
            if was_raised(tile) {
                let own = pinned(thread, tile.first_key);
                total = weigh(own, follow_reference(tile, own, before), logits);
                workgroupBarrier();
                if must_rescale(tile) {
                    {% filter unroll("i", ROW_TILES * OWN_V_STEPS) %}
                        sums[i] = rescaled(own, i % ROW_TILES, sums[i]);
                    {% endfilter %}
                }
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
    {% filter unroll("i", ROW_TILES * OWN_V_STEPS) %}
        store_sum(work, pinned(thread, survey.anchor), i, 1.0 / select(gains.y, gains.x, V_IS_K), sums[i]);
    {% endfilter %}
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
