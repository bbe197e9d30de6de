// Multiplying a staged part, and writing the sums out.
//
// The subgroups share out the tile's rows ROW_GROUPS ways, its vectors VECTOR_GROUPS ways, and each part's
// depth DEPTH_GROUPS ways. So each has DOWN by ACROSS matrices of sums.
//
// Given  ACROSS, DEPTH_GROUPS, DOWN, PART_LINES, PITCH, ROWS, ROW_GROUPS, SIDE, SLOTS, THREADS,
//        VECTOR_GROUPS, WIDTH
// Needs  memory

{% include "kernels/matmul_matrix/vectors.wgsl" %}
{% include "lib/floats.wgsl" %}

alias Sums = array<Product, DOWN * ACROSS>;

// A subgroup's first row, first vector, and first quad of a part.
fn corner(subgroup: u32) -> vec3<u32> {
    let pair = subgroup / DEPTH_GROUPS;
    return vec3(pair % ROW_GROUPS * DOWN * SIDE, pair / ROW_GROUPS * ACROSS * SIDE, subgroup % DEPTH_GROUPS * SIDE_QUADS);
}

fn multiply(thread: u32, sums: ptr<function, Sums>) {
    let first = corner(thread / WIDTH);
    {% filter unroll("k", 8 * PART_LINES // SIDE // DEPTH_GROUPS) %}
        let quad = first.z + k * DEPTH_GROUPS * SIDE_QUADS;
        var left: array<Left, DOWN>;
        {% filter unroll("i", DOWN) %}
            left[i] = load_left((first.x + i * SIDE) * PITCH + quad, PITCH);
        {% endfilter %}
        {% filter unroll("j", ACROSS) %}
            let right = load_right_columns((ROWS + first.y + j * SIDE) * PITCH + quad, PITCH);
            {% filter unroll("i", DOWN) %}
                (*sums)[j * DOWN + i] = coopMultiplyAdd(left[i], right, (*sums)[j * DOWN + i]);
            {% endfilter %}
        {% endfilter %}
    {% endfilter %}
}

// All four are read before any is written, so that their loads overlap.
fn store_products(work: Work, row: u32, v: u32, products: vec4<f32>) {
    var results: vec4<f32>;
    {% filter unroll("i", 4) %}
        results[i] = with_addends(work, row + i, v, products[i]);
    {% endfilter %}
    {% filter unroll("i", 4) %}
        store_result(work, row + i, v, results[i]);
    {% endfilter %}
}

// WGSL gives no access to a matrix's elements, so they pass through `memory.floats`. It has SLOTS for
// a matrix each, at which the subgroups take turns.
fn write_outputs(work: Work, thread: u32, weights_inverse: f32, sums: ptr<function, Sums>) {
    const AREA = SIDE * SIDE;
    const TURNS = THREADS / WIDTH / SLOTS;
    let subgroup = thread / WIDTH;
    // A bound that the compiler cannot know keeps the loop rolled.
    for (var turn = 0u; turn < DOWN * ACROSS * TURNS + (vectors() >> 31u); turn++) {
        let number = turn / TURNS;
        {% filter unroll("n", DOWN * ACROSS) %}
            if number == n && subgroup / SLOTS == turn % TURNS {
                coopStore((*sums)[n], &memory.floats[subgroup % SLOTS * AREA], SIDE);
            }
        {% endfilter %}
        workgroupBarrier();
        // A thread takes four neighbouring rows of a vector.
        {% filter unroll("round", (SLOTS // DEPTH_GROUPS * SIDE * SIDE // 4 + THREADS - 1) // THREADS) %}
            let i = 4u * (round * THREADS + thread);
            if i < SLOTS / DEPTH_GROUPS * AREA {
                let slot = i / AREA * DEPTH_GROUPS;
                var sum = vec4(0.0);
                for (var k = 0u; k < DEPTH_GROUPS; k++) {
                    sum += read_floats((slot + k) * AREA + i % AREA);
                }
                let first = corner(turn % TURNS * SLOTS + slot);
                let v = first.y + number / DOWN * SIDE + i % AREA / SIDE;
                store_products(work, first.x + number % DOWN * SIDE + i % SIDE, v, sum * inverse_gains[v] * weights_inverse);
            }
        {% endfilter %}
        workgroupBarrier();
    }
}
