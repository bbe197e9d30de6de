// Rescaling and storing the matrix kernel's sums.
//
// A matrix's elements can be reached only through memory, so subgroups take turns with the pool's
// CORNERS. The loops over the turns are kept rolled, which compiles sooner.

const CORNER = SIDE * SIDE;
// The turns that one sum of every subgroup takes.
const TURNS = SUBGROUPS / CORNERS;

fn all_turns() -> u32 {
    return pinned(ROW_TILES * OWN_V_STEPS * TURNS, keys());
}

fn corner(thread: u32) -> u32 {
    return thread / WIDTH % CORNERS * CORNER;
}

fn has_turn(thread: u32, turn: u32) -> bool {
    return CORNERS == SUBGROUPS || thread / WIDTH / CORNERS == turn % TURNS;
}

fn fill_corner(thread: u32, turn: u32, sums: ptr<function, Sums>) {
    {% filter unroll("i", ROW_TILES * OWN_V_STEPS) %}
        if turn / TURNS == i && has_turn(thread, turn) {
            coopStoreT((*sums)[i], &memory.pool[corner(thread)], SIDE);
        }
    {% endfilter %}
    workgroupBarrier();
}

fn rescale(thread: u32, sums: ptr<function, Sums>) {
    for (var turn = 0u; turn < all_turns(); turn++) {
        fill_corner(thread, turn, sums);
        for (var i = thread; i < CORNERS * CORNER; i += THREADS) {
            memory.pool[i] *= row_factors[min(turn / TURNS % ROW_TILES * SIDE + i % CORNER / SIDE, ROWS - 1u)];
        }
        workgroupBarrier();
        {% filter unroll("i", ROW_TILES * OWN_V_STEPS) %}
            if turn / TURNS == i && has_turn(thread, turn) {
                (*sums)[i] = coopLoadT<Product>(&memory.pool[corner(thread)], SIDE);
            }
        {% endfilter %}
        workgroupBarrier();
    }
}

// Writes out the sums, times `factor` and the rows' factors.
fn store_sums(work: Work, thread: u32, factor: f32, sums: ptr<function, Sums>) {
    const QUADS = SIDE_QUADS * min(SIDE, ROWS);
    for (var turn = 0u; turn < all_turns(); turn++) {
        fill_corner(thread, turn, sums);
        let number = turn / TURNS;
        for (var i = thread; i < CORNERS * QUADS; i += THREADS) {
            let row = number % ROW_TILES * SIDE + i % QUADS / SIDE_QUADS;
            let step = number / ROW_TILES * SUBGROUPS + turn % TURNS * CORNERS + i / QUADS;
            let column = step * SIDE_QUADS + i % SIDE_QUADS;
            if row < ROWS && column < v_LEN / 4u {
                let quad = v_in_order(read_pool(i / QUADS * CORNER + i % QUADS * 4u));
                store_output(work, row, column, quad * (factor * row_factors[row]));
            }
        }
        workgroupBarrier();
    }
}
