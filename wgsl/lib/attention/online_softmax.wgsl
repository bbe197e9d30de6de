// From a tile's scores to its weights: the online softmax that both kernels share.
//
// ROW_THREADS threads serve each row, four keys at a time. A weight is exp(logit - reference). Where
// the textbook keeps the running maximum, a row's reference is raised only when a logit exceeds it by
// more than HEADROOM, so most tiles need no maximum and no rescaling.
//
// Given  CHECKS_SCORES, HAS_SOFTCAP, ROWS, THREADS, TILE
// Needs  score(row, key) -> vec4<f32>, the scaled dot products of four keys
//        store_weights(row, key, weights)
//        memory.floats, which is free once the walk is over

{% include "lib/attention/walk.wgsl" %}

const KEY_QUADS = TILE / 4u;
const ROW_THREADS = min(THREADS / ROWS, KEY_QUADS);
const ROW_ROUNDS = (KEY_QUADS + ROW_THREADS - 1u) / ROW_THREADS;

// Weights stay below e^11, within f16's range.
const HEADROOM = 11.0;
// A reference is set this far below the logit that raises it, which keeps small weights normal in f16.
const LIFT = 4.0;
// The reference of a row that has seen no key: below any logit, yet far enough above LOWEST that
// hidden keys weigh nothing.
const UNSET = LOWEST / 2.0;

// Each row's reference, as an integer with the same order. `row_lse_bits` reuses it.
var<workgroup> references: array<atomic<i32>, {{ len.references }}>;
// What each row's weighted values must be multiplied by: after `follow_reference` to match
// it, and after `conclude` to become the output.
var<workgroup> row_factors: array<f32, {{ len.row_factors }}>;
// The stamps of the latest tiles that raised a reference, and that did so under sums already begun.
struct Stamps {
    raised: atomic<u32>,
    rescaled: atomic<u32>,
}

var<workgroup> stamps: Stamps;

// A thread's logits in one tile.
struct Logits {
    quads: array<vec4<f32>, ROW_ROUNDS>,
    // Zero, or a NaN if any score was not finite. A cap or an exponential would hide that.
    fault: f32,
}

// Maps the bits of floats to integers that compare alike, and back.
fn ordered(bits: i32) -> i32 {
    return bits ^ ((bits >> 31u) & 0x7fffffff);
}

// This thread's share of its row's total. A barrier must pass before `raise_reference`.
fn start_softmax(thread: u32) -> Total {
    if thread < ROWS {
        atomicStore(&references[thread], ordered(bitcast<i32>(UNSET)));
        atomicStore(&stamps.raised, 0u);
        atomicStore(&stamps.rescaled, 0u);
    }
    return Total(UNSET, 0.0);
}

fn stamp(tile: Tile) -> u32 {
    return tile.first_key + 1u;
}

// The first of the thread's four keys in a round, or TILE and up if it has none.
fn softmax_key(thread: u32, round: u32) -> u32 {
    // The compiler does not know the range of `thread`, and a branch here is dear.
    let has_row = ROWS * ROW_THREADS == THREADS || thread < ROWS * ROW_THREADS;
    return select(TILE, 4u * (thread % ROW_THREADS + round * ROW_THREADS), has_row);
}

// The thread's scores, capped.
fn find_logits(thread: u32) -> Logits {
    var logits: Logits;
    for (var round = 0u; round < ROW_ROUNDS; round++) {
        let key = softmax_key(thread, round);
        if key < TILE {
            var x = score(thread / ROW_THREADS, key);
            if CHECKS_SCORES {
                logits.fault += params.zero * ((x.x + x.y) + (x.z + x.w));
            }
            if HAS_SOFTCAP {
                x = params.softcap * safe_tanh(x / params.softcap);
            }
            logits.quads[round] = x;
        }
    }
    return logits;
}

// Adds the bias and hides keys, in a tile that needs it.
fn mask_logits(work: Work, tile: Tile, thread: u32, logits: ptr<function, Logits>) {
    let row = find_row(work, opaque(thread / ROW_THREADS, tile.first_key));
    for (var round = 0u; round < ROW_ROUNDS; round++) {
        if softmax_key(thread, round) < TILE {
            let key = softmax_key(opaque(thread, tile.first_key), round);
            (*logits).quads[round] = apply_mask(work, row, tile.first_key + key, live_bits(tile, key), (*logits).quads[round]);
        }
    }
}

// Raises the row's reference if the thread's logits call for that.
fn raise_reference(tile: Tile, thread: u32, total: Total, found_logits: Logits) {
    var logits = found_logits;
    var peak = LOWEST;
    for (var round = 0u; round < ROW_ROUNDS; round++) {
        if softmax_key(thread, round) < TILE {
            let x = logits.quads[round];
            peak = max(peak, max(max(x.x, x.y), max(x.z, x.w)));
        }
    }
    if peak - total.reference > HEADROOM {
        atomicMax(&references[thread / ROW_THREADS], ordered(bitcast<i32>(lifted(peak))));
        atomicStore(&stamps.raised, stamp(tile));
    }
}

// The reference for a row whose largest logit is `peak`. Huge logits are too coarse to lift.
fn lifted(peak: f32) -> f32 {
    return select(peak, peak - LIFT, abs(peak) < 1e6);
}

// A GPU's own `tanh` overflows above 44, and its absolute error near zero grows with the cap.
fn safe_tanh(argument: vec4<f32>) -> vec4<f32> {
    let x = clamp(argument, vec4(-15.0), vec4(15.0));
    let square = x * x;
    let series = x * (1.0 + square * (-1.0 / 3.0 + square * (2.0 / 15.0 - square * (17.0 / 315.0))));
    let direct = 1.0 - 2.0 / (exp(2.0 * x) + 1.0);
    return select(direct, series, abs(x) < vec4(0.2));
}

// After `raise_reference` and a barrier: whether `follow_reference` would change anything.
fn was_raised(tile: Tile) -> bool {
    return atomicLoad(&stamps.raised) == stamp(tile);
}

// After `raise_reference` and a barrier: stores the rows' factors, and carries the thread's total over
// to its row's reference.
fn follow_reference(tile: Tile, thread: u32, total: Total) -> Total {
    let row = min(thread / ROW_THREADS, ROWS - 1u);
    let reference = bitcast<f32>(ordered(atomicLoad(&references[row])));
    let factor = carry(total.reference, reference);
    if thread == row * ROW_THREADS {
        row_factors[row] = factor;
        if reference != total.reference && total.reference != UNSET {
            atomicStore(&stamps.rescaled, stamp(tile));
        }
    }
    return Total(reference, total.sum * factor);
}

// Stores the thread's weights, relative to the reference of its total, and adds them to that.
fn weigh(thread: u32, total: Total, found_logits: Logits) -> Total {
    let reference = total.reference;
    var logits = found_logits;
    var sum = select(total.sum, total.sum + logits.fault, CHECKS_SCORES);
    for (var round = 0u; round < ROW_ROUNDS; round++) {
        let key = softmax_key(thread, round);
        if key < TILE {
            let weights = exp(logits.quads[round] - reference);
            store_weights(thread / ROW_THREADS, key, weights);
            sum += (weights.x + weights.y) + (weights.z + weights.w);
        }
    }
    return Total(reference, sum);
}

// After `follow_reference` and a barrier: whether values summed so far must be multiplied by `row_factors`.
fn must_rescale(tile: Tile) -> bool {
    return atomicLoad(&stamps.rescaled) == stamp(tile);
}

// Once the walk is over: hands the thread's share of its row's total to `conclude`, after a barrier.
fn share_total(thread: u32, total: Total) {
    if thread < ROWS * ROW_THREADS {
        memory.floats[thread] = total.sum;
    }
}

// Whether the thread is the one that concludes its row.
fn leads_row(thread: u32) -> bool {
    return thread < ROWS * ROW_THREADS && thread % ROW_THREADS == 0u;
}

// Sums a row's total, writes its log-sum-exp and leaves its normalizer in `row_factors`.
fn conclude(work: Work, thread: u32, total: Total) {
    var whole = Total(total.reference, 0.0);
    for (var i = 0u; i < ROW_THREADS; i++) {
        whole.sum += memory.floats[thread + i];
    }
    let row = find_row(work, thread / ROW_THREADS);
    if merges_splits(work) {
        atomicStore(&references[thread / ROW_THREADS], bitcast<i32>(log_sum_exp(whole)));
    } else {
        whole = with_sink(row, whole);
        if row.real {
            store_lse(work, row, partial_offset(work), whole);
        }
    }
    row_factors[thread / ROW_THREADS] = normalizer(total.reference, whole);
}

// After `conclude`, in a dispatch that merges its splits.
fn row_lse_bits(index: u32) -> u32 {
    return bitcast<u32>(atomicLoad(&references[index]));
}
