// The end of an attempt at a split: either its result, or the reasons to repeat it.
//
// Given  ROWS, THREADS, TILE, V_IS_K

{% include "kernels/attention_matrix/tile.wgsl" %}

// Why an attempt must be repeated: K or V has overflowed f16, or weights have been lost.
const K_OVERFLOWS = 1u;
const V_OVERFLOWS = 2u;
const WEIGHTS_LOST = 4u;
var<workgroup> retry_flags: atomic<u32>;

// What K and V are multiplied by while they are f16, given the `known` retry flags.
fn gains_for(known: u32) -> vec2<f32> {
    return select(vec2(1.0), vec2(1.0 / CODE_UNIT), (vec2(known) & vec2(K_OVERFLOWS, V_OVERFLOWS)) != vec2(0u));
}

// Stores the result and returns 0, unless a retry flag is set that is not `known`. Then it returns all.
fn finish(work: Work, walk: Walk, thread: u32, known: u32, progress: Progress, sums: ptr<function, Sums>) -> u32 {
    let gains = gains_for(known);
    let bounds = progress.bounds * gains;
    let overflowed = select(0u, K_OVERFLOWS, k_overflows(bounds.x)) | select(0u, V_OVERFLOWS, v_overflows(bounds.y));
    if overflowed != 0u {
        atomicOr(&retry_flags, overflowed);
    }
    share_total(thread, progress.total);
    sample_sums(thread, progress.total, select(bounds.y, bounds.x, V_IS_K), sums);
    workgroupBarrier();
    if leads_row(thread) {
        conclude(work, thread, progress.total);
    }
    // The last threads are the least likely to lead a row.
    let row = THREADS - 1u - thread;
    if row < ROWS && lost_weights(row, f32(walk.some.y - walk.some.x) / f32(work.splits) + f32(TILE)) {
        atomicOr(&retry_flags, WEIGHTS_LOST);
    }
    workgroupBarrier();
    let all = known | atomicLoad(&retry_flags);
    if all != known {
        workgroupBarrier();
        return all;
    }
    store_sums(work, thread, 1.0 / select(gains.y, gains.x, V_IS_K), sums);
    return 0u;
}
