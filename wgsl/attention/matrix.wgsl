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

// Multiplies the queries by the staged keys. The products replace the scores, or are `added` to them.
fn score_keys(thread: u32, queries: ptr<function, Queries>, added: bool) {
    let share = find_share(thread);
    if KEY_GROUPS * SIDE > TILE && share.key_group * SIDE >= TILE {
        return;
    }
    {% filter unroll("round", KEY_ROUNDS) %}
        let key = SIDE * (share.key_group + round * KEY_GROUPS);
        // Products that take turns among CHAINS sums need not wait for each other.
        var scores: array<Product, CHAINS>;
        let first = (share.dim_group * ROW_TILES + share.row_tile) * SIDE * SCORE_PITCH + key;
        if added {
            scores[0] = coopLoadT<Product>(&memory.pool[first], SCORE_PITCH);
        }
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
        coopStoreT(scores[0], &memory.pool[first], SCORE_PITCH);
    {% endfilter %}
}

// Adds the staged values by their weights, after which both may be overwritten.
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
    workgroupBarrier();
}
