// Stages one tile of a matrix, and hands it back by way of cooperative matrices, with its residuals.

@group(0) @binding(0) var<storage> w_data: array<{{ w.line }}>;
{% if w.HAS_LATTICE %}@group(0) @binding(1) var<storage> w_lattice: array<u32>;{% endif %}
// The tile, its residuals, and each thread's bound.
@group(0) @binding(2) var<storage, read_write> result: array<f32>;

{% with operand = w %}{% include "lib/stage_tile.wgsl" %}{% endwith %}

// An identity matrix lies ahead of the tile.
const STAGE = SIDE * SIDE_QUADS;
const PITCH = w_LEN / 4u + 2u;
// F16 is copied as it is.
const GAIN = {{ "1.0" if w.format == "f16" else "0.25" }};

struct Memory {
    alignment: vec4<u32>,
    staged: array<Staged, PER_QUAD * (STAGE + TILE * PITCH)>,
    product: array<f32, TILE * w_LEN>,
}

var<workgroup> memory: Memory;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    w_prepare(thread, THREADS);
    for (var i = thread; i < STAGE; i += THREADS) {
        stage(i, vec4<f16>(4u * (i % SIDE_QUADS) + vec4(0u, 1u, 2u, 3u) == vec4(i / SIDE_QUADS)));
    }
    {% filter unroll("round", w.RUNS) %}
        let item = w_item(thread, round);
        if w_has_item(thread, round) {
            w_fetch_slice(round, 0u, ROW_BYTES, item.x, FIRST_COLUMN + w_slice_start(item.y));
        }
    {% endfilter %}
    w_receive();
    workgroupBarrier();
    result[2u * TILE * w_LEN + thread] = w_stage_tile(thread, GAIN);
    hand_back(thread, 0u);
    w_stage_residuals(thread, GAIN);
    hand_back(thread, TILE * w_LEN);
}

fn hand_back(thread: u32, first: u32) {
    var zero: Product;
    workgroupBarrier();
    for (var step = thread / WIDTH; step < w_LEN / SIDE; step += THREADS / WIDTH) {
        let sum = coopMultiplyAdd(load_left(0u, SIDE_QUADS), load_right(STAGE + step * SIDE_QUADS, PITCH), zero);
        coopStoreT(sum, &memory.product[step * SIDE], w_LEN);
    }
    workgroupBarrier();
    for (var i = 4u * thread; i < TILE * w_LEN; i += 4u * THREADS) {
        let quad = vec4(memory.product[i], memory.product[i + 1u], memory.product[i + 2u], memory.product[i + 3u]);
        for (var j = 0u; j < 4u; j++) {
            result[first + i + j] = w_in_order(quad)[j] / GAIN;
        }
    }
}
