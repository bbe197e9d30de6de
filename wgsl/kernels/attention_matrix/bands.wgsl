// Weights too small for f16.
//
// A weight is normal in f16 only down to e^-13 of its row's largest. Smaller ones matter if the
// keys that lead have next to no values, as attention sinks do. The sums then come out tiny beside
// the values, which `lost_weights` sees. Another attempt walks the split once for each band of
// logits, from the lowest up, so that the online softmax brings each band into f16's range in turn.
//
// Given  ROWS, ROW_TILES, SIDE, THREADS, WIDTH, v_LEN
// Needs  memory

{% include "kernels/attention_matrix/values.wgsl" %}

// Together the bands span the range of an f32 weight.
const BANDS = 8u;
const BAND_WIDTH = 13.0;
// Where the first columns of the sums are put for `lost_weights`, behind the threads' totals.
const SAMPLES = THREADS;

// A bound on each row's logits, from the attempt before.
var<workgroup> ceilings: array<f32, {{ len.ceilings }}>;
// The bits of a bound on the staged values.
var<workgroup> value_bound: atomic<u32>;

// Hides the logits outside `band`. Band 1 is the highest, and the last has no floor.
fn keep_band(band: u32, thread: u32, logits: ptr<function, Logits>) {
    let ceiling = ceilings[min(thread / ROW_THREADS, ROWS - 1u)];
    for (var round = 0u; round < ROW_ROUNDS; round++) {
        let depth = clamp((ceiling - (*logits).quads[round]) / BAND_WIDTH, vec4(0.0), vec4(f32(BANDS - 1u)));
        (*logits).quads[round] = select(vec4(LOWEST), (*logits).quads[round], vec4<u32>(depth) + 1u == vec4(band));
    }
}

// Hands `lost_weights` what it needs, after a barrier. `bound` is the thread's own.
fn sample_sums(thread: u32, total: Total, bound: f32, sums: ptr<function, Sums>) {
    if leads_row(thread) {
        ceilings[thread / ROW_THREADS] = total.reference + HEADROOM;
    }
    atomicMax(&value_bound, bitcast<u32>(bound));
    if thread < WIDTH {
        {% filter unroll("i", ROW_TILES) %}
            coopStoreT((*sums)[i], &memory.floats[SAMPLES + i * SIDE * SIDE], SIDE);
        {% endfilter %}
    }
}

// Whether rounding up to `count` subnormal weights, by 2^-25 each, can have changed a row's sums
// by more than 2^-9 of their norm. That norm is at least the samples' summed magnitude over sqrt(SIDE).
fn lost_weights(row: u32, count: f32) -> bool {
    var sizes = vec4(0.0);
    for (var quad = 0u; quad < SIDE_QUADS; quad++) {
        sizes += abs(read_floats(SAMPLES + row * SIDE + 4u * quad));
    }
    const MARGIN = 0x1p-16f * sqrt(f32(SIDE * v_LEN));
    let least = count * MARGIN * bitcast<f32>(atomicLoad(&value_bound));
    return ceilings[row] > UNSET / 2.0 && bitcast<u32>(dot(sizes, vec4(1.0))) < bitcast<u32>(least);
}
