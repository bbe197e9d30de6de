// The weighted sums of the values, which stay in matrices.
//
// A matrix's elements can be reached only through memory. To rescale or store their sums, subgroups
// take turns at spilling them to SPILL_TILES tiles in `memory.floats`. The loops over the turns are
// kept rolled, which compiles sooner.
//
// Given  OWN_V_STEPS, PITCH, ROWS, ROW_TILES, SIDE, SPILL_TILES, THREADS, TILE, WEIGHT_PITCH,
//        WIDTH, keys(), v_LEN
// Needs  STAGE, memory

{% with operand = v %}{% include "lib/stage_tile.wgsl" %}{% endwith %}
{% include "lib/attention/online_softmax.wgsl" %}
{% include "lib/attention/split_k.wgsl" %}
{% include "lib/floats.wgsl" %}
{% include "kernels/attention_matrix/shares.wgsl" %}

alias Sums = array<Product, ROW_TILES * OWN_V_STEPS>;

fn store_weights(row: u32, key: u32, values: vec4<f32>) {
    stage(row * WEIGHT_PITCH + key / 4u, vec4<f16>(values));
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

const SPILL_FLOATS = SIDE * SIDE;
// The turns that one sum of every subgroup takes.
const TURNS = SUBGROUPS / SPILL_TILES;

fn all_turns() -> u32 {
    return opaque(ROW_TILES * OWN_V_STEPS * TURNS, keys());
}

fn spill_tile(thread: u32) -> u32 {
    return thread / WIDTH % SPILL_TILES * SPILL_FLOATS;
}

fn has_turn(thread: u32, turn: u32) -> bool {
    return SPILL_TILES == SUBGROUPS || thread / WIDTH / SPILL_TILES == turn % TURNS;
}

fn spill_sums(thread: u32, turn: u32, sums: ptr<function, Sums>) {
    {% filter unroll("i", ROW_TILES * OWN_V_STEPS) %}
        if turn / TURNS == i && has_turn(thread, turn) {
            coopStoreT((*sums)[i], &memory.floats[spill_tile(thread)], SIDE);
        }
    {% endfilter %}
    workgroupBarrier();
}

fn rescale(thread: u32, sums: ptr<function, Sums>) {
    for (var turn = 0u; turn < all_turns(); turn++) {
        spill_sums(thread, turn, sums);
        for (var i = thread; i < SPILL_TILES * SPILL_FLOATS; i += THREADS) {
            memory.floats[i] *= row_factors[min(turn / TURNS % ROW_TILES * SIDE + i % SPILL_FLOATS / SIDE, ROWS - 1u)];
        }
        workgroupBarrier();
        {% filter unroll("i", ROW_TILES * OWN_V_STEPS) %}
            if turn / TURNS == i && has_turn(thread, turn) {
                (*sums)[i] = coopLoadT<Product>(&memory.floats[spill_tile(thread)], SIDE);
            }
        {% endfilter %}
        workgroupBarrier();
    }
}

// Writes out the sums, times `factor` and the rows' factors.
fn store_sums(work: Work, thread: u32, factor: f32, sums: ptr<function, Sums>) {
    const QUADS = SIDE_QUADS * min(SIDE, ROWS);
    for (var turn = 0u; turn < all_turns(); turn++) {
        spill_sums(thread, turn, sums);
        let number = turn / TURNS;
        for (var i = thread; i < SPILL_TILES * QUADS; i += THREADS) {
            let row = number % ROW_TILES * SIDE + i % QUADS / SIDE_QUADS;
            let step = number / ROW_TILES * SUBGROUPS + turn % TURNS * SPILL_TILES + i / QUADS;
            let column = step * SIDE_QUADS + i % SIDE_QUADS;
            if row < ROWS && column < v_LEN / 4u {
                let quad = v_in_order(read_floats(i / QUADS * SPILL_FLOATS + i % QUADS * 4u));
                store_output(work, row, column, quad * (factor * row_factors[row]));
            }
        }
        workgroupBarrier();
    }
}
