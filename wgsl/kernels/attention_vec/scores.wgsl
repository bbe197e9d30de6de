// The dot products of the queries with a tile of keys.
//
// A lane takes K_ROUNDS slices of a key. Its team leaves SCORE_SHARES shares of each score in
// `memory.floats`, SHARE_PITCH apart, and `score` adds them up.
//
// Given  K_LANES, K_ROUNDS, ROWS, SCORE_SHARES, SHARE_PITCH, THREADS, TILE, k_LEN
// Needs  memory

{% with operand = k %}{% include "kernels/attention_vec/reader.wgsl" %}{% endwith %}
{% include "kernels/attention_vec/product.wgsl" %}
{% include "lib/floats.wgsl" %}

const QUERY_QUADS = k_LEN / 4u;

fn score_index(share: u32, row: u32, key: u32) -> u32 {
    return share * SHARE_PITCH + row * TILE + key;
}

fn score(row: u32, key: u32) -> vec4<f32> {
    var sum = read_floats(score_index(0u, row, key));
    for (var share = 1u; share < SCORE_SHARES; share++) {
        sum += read_floats(score_index(share, row, key));
    }
    return sum;
}

fn load_queries(work: Work, thread: u32) {
    for (var i = thread; i < ROWS * QUERY_QUADS; i += THREADS) {
        let column = k_slice_column(i % k_SLICES, i % QUERY_QUADS / k_SLICES);
        memory.queries[i] = params.scale * load_query(work, i / QUERY_QUADS, column);
    }
}

fn score_keys(work: Work, tile: Tile, key: u32, rank: u32) {
    let rows = k_four_rows(work, tile, key);
    var sums: array<vec4<f32>, ROWS>;
    // A compiler keeps even a loop of one round, and then takes more registers.
    {% if K_ROUNDS == 1 %}
    const round = 0u;
    {% else %}
    for (var round = 0u; round < K_ROUNDS; round++)
    {% endif %}
    {
        let slice = rank + round * K_LANES;
        if k_SLICES % K_LANES == 0u || slice < k_SLICES {
            let blocks = k_four_blocks(rows, slice);
            {% filter unroll("n", k.SLICE_QUADS) %}
                let by_element = transpose(k_four_quads(blocks, slice, n));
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

{% if SCORE_SHARES < K_LANES %}
// The lanes of a subgroup add up their shares by shuffles.
const SHUFFLED = K_LANES / SCORE_SHARES;

fn share_scores(row: u32, key: u32, rank: u32, sums: vec4<f32>) {
    // The first two steps each keep half of the keys, so that a lane is left with key `rank % 4`.
    let upper = (rank & 2u) != 0u;
    let two = select(sums.xy, sums.zw, upper) + quadSwapY(select(sums.zw, sums.xy, upper));
    let odd = (rank & 1u) != 0u;
    var one = select(two.x, two.y, odd) + quadSwapX(select(two.y, two.x, odd));
    for (var distance = 4u; distance < SHUFFLED; distance *= 2u) {
        one += subgroupShuffleXor(one, distance);
    }
    if SHUFFLED == 4u || rank % SHUFFLED < 4u {
        memory.floats[score_index(rank / SHUFFLED, row, key + rank % 4u)] = one;
    }
}
{% else %}
// Without subgroups, each lane leaves a share of its own.
fn share_scores(row: u32, key: u32, rank: u32, sums: vec4<f32>) {
    write_floats(score_index(rank, row, key), sums);
}
{% endif %}
