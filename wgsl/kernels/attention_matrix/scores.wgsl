// The dot products of the queries with a staged tile of keys.
//
// Each group of dimensions leaves its share of the scores in `memory.floats`, in rows SCORE_PITCH
// apart, and `score` adds them up.
//
// Given  ACCUMULATORS, DIM_GROUPS, KEY_ROUNDS, OWN_K_STEPS, PARTS, PITCH, ROW_TILES, SCORE_PITCH,
//        SIDE, TILE
// Needs  STAGE, memory

{% include "kernels/attention_matrix/queries.wgsl" %}
{% include "lib/floats.wgsl" %}

fn score(row: u32, key: u32) -> vec4<f32> {
    var sum = vec4(0.0);
    for (var group = 0u; group < DIM_GROUPS; group++) {
        let index = (group * ROW_TILES * SIDE + row) * SCORE_PITCH + key;
        sum += read_floats(index);
        if HAS_SPARE_ROWS {
            sum += read_floats(index + SIDE / 2u * SCORE_PITCH);
        }
    }
    return sum * score_scales[row];
}

// Multiplies some `parts` of the queries by the staged keys. The products replace the scores, or are
// `added` to them.
fn score_keys(thread: u32, queries: ptr<function, Queries>, parts: u32, added: bool) {
    let share = find_share(thread);
    if KEY_GROUPS * SIDE > TILE && share.key_group * SIDE >= TILE {
        return;
    }
    {% filter unroll("round", KEY_ROUNDS) %}
        let key = SIDE * (share.key_group + round * KEY_GROUPS);
        // Products that take turns among ACCUMULATORS sums need not wait for each other.
        var scores: array<Product, ACCUMULATORS>;
        let first = (share.dim_group * ROW_TILES + share.row_tile) * SIDE * SCORE_PITCH + key;
        if added {
            scores[0] = coopLoadT<Product>(&memory.floats[first], SCORE_PITCH);
        }
        {% filter unroll("own", OWN_K_STEPS) %}
            let step = k_step(share, own);
            if (own + 1u) * DIM_GROUPS <= K_STEPS || step < K_STEPS {
                let keys = load_right_columns(STAGE + key * PITCH + step * SIDE_QUADS, PITCH);
                {% filter unroll("part", PARTS) %}
                    if (parts & (1u << part)) != 0u {
                        const turn = (own + part) % ACCUMULATORS;
                        scores[turn] = coopMultiplyAdd((*queries)[part * OWN_K_STEPS + own], keys, scores[turn]);
                    }
                {% endfilter %}
            }
        {% endfilter %}
        {% filter unroll("other", ACCUMULATORS - 1) %}
            scores[0] = scores[0] + scores[other + 1u];
        {% endfilter %}
        coopStoreT(scores[0], &memory.floats[first], SCORE_PITCH);
    {% endfilter %}
}
