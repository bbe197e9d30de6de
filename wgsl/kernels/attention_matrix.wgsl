// Attention on cooperative matrices: softmax(scale * Q K^T + mask) V with f16 operands and f32 sums.
// Logits may be capped, biased by ALiBi or hidden by position, and a sink may join the denominator.
//
// A workgroup takes some rows (heads times queries) of one KV head, over one split of the keys. For
// each tile of keys, all threads decode K into workgroup memory while the next tile's bytes are in
// flight. Subgroups multiply it by the queries, which they hold in registers. The online softmax turns
// the scores into weights. V then takes K's place, unless it is a view of K, and subgroups add its
// product with the weights to their sums.
//
// Given  THREADS in a workgroup, ROWS that it takes, and TILE, the keys of one step
//        BATCH, the tiles that are scanned at once for visible keys
//        WEIGHT_PITCH, the quads from one row of staged weights to the next
//        HAS_MASK, HAS_SINKS, HAS_LENGTHS, PAGED and FUSED_MERGE, for the optional bindings
//        q, k, v and mask, the operands (src/shader/operand.rs), whose `line` is the type of one load
//        len, the lengths of the arrays in workgroup memory
// From   src/ops/attention/: matrix/geometry.rs, shader.rs for what both kernels share, fused_merge.rs
//        for FUSED_MERGE, and params.rs for `params`

// Q in f32, and K and V in their formats. A V that is a view of K is bound to the same bytes.
@group(0) @binding(0) var<storage> q_data: array<{{ q.line }}>;
@group(0) @binding(1) var<storage> k_data: array<{{ k.line }}>;
@group(0) @binding(2) var<storage> v_data: array<{{ v.line }}>;
// Each row's result and log-sum-exp: final, or one for each split.
@group(0) @binding(3) var<storage, read_write> out: array<vec4<f32>>;
@group(0) @binding(4) var<storage, read_write> lse: array<f32>;
// If there are any: f16 biases, f32 sinks, each sequence's key count, and the page table.
{% if HAS_MASK %}@group(0) @binding(5) var<storage> mask_data: array<{{ mask.line }}>;{% endif %}
{% if HAS_SINKS %}@group(0) @binding(6) var<storage> sinks: array<u32>;{% endif %}
{% if HAS_LENGTHS %}@group(0) @binding(7) var<storage> lengths: array<u32>;{% endif %}
{% if PAGED %}@group(0) @binding(8) var<storage> pages: array<u32>;{% endif %}
// Where the splits meet, if this kernel merges them.
{% if FUSED_MERGE %}@group(0) @binding(9) var<storage, read_write> mailbox: array<atomic<u32>>;{% endif %}

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// Staged and PER_QUAD: what matrices are loaded from.
{% include "lib/matrices.wgsl" %}
// Work, find_work, is_idle: the workgroup's rows and split.
// opaque(x, key) returns x, and stops the compiler from hoisting what depends on it.
{% include "lib/attention/work.wgsl" %}
// take_splits, which calls `attend` below, and merges the splits if FUSED_MERGE.
{% include "lib/attention/split_k.wgsl" %}
// Tile, plan_walk, has_tile, tile_start, scan_batch, next_tile: the split's tiles that have a visible key.
{% include "lib/attention/walk.wgsl" %}
// start_softmax, was_raised, follow_reference, weigh, must_rescale.
{% include "lib/attention/online_softmax.wgsl" %}
// Queries, fetch_queries, load_queries.
{% include "kernels/attention_matrix/queries.wgsl" %}
// Progress, find_key_limit, needs_residuals, fetch_guess, fetch_tile, and weigh_tile, which stages and
// scores a tile. By way of lib/decoder.wgsl, k_prepare and v_prepare, which stage a format's codebook.
{% include "kernels/attention_matrix/tile.wgsl" %}
// Sums, add_values, rescale.
{% include "kernels/attention_matrix/values.wgsl" %}
// BANDS, value_bound: weights that are too small for f16.
{% include "kernels/attention_matrix/bands.wgsl" %}
// retry_flags, WEIGHTS_LOST, gains_for, finish.
{% include "kernels/attention_matrix/finish.wgsl" %}

// Its size decides how many workgroups run at once.
struct Memory {
    // NVIDIA loads matrices from multiples of 16 bytes, but aligns arrays only to their elements.
    alignment: vec4<u32>,
    // The weights, then from STAGE on the tile. Rows are padded, so that neighbours start in different
    // banks. Matrix rows past ROWS hold leftovers: they affect only results that nothing reads.
    staged: array<Staged, PER_QUAD * {{ len.staged }}>,
    // The scores. At other times, whatever threads must exchange.
    floats: array<f32, {{ len.floats }}>,
}

const STAGE = ROWS * WEIGHT_PITCH;
var<workgroup> memory: Memory;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
) {
    let work = find_work(id, grid);
    if !is_idle(work) {
        k_prepare(thread, THREADS);
        v_prepare(thread, THREADS);
        take_splits(work, thread);
    }
}

// Attends over one split. An attempt that meets a limit of f16 stores nothing, and returns its
// retry flags. It is called again with those as `known`, and then scales K or V down while they are
// f16, or walks the split once for each band of logits.
fn attend(work: Work, thread: u32, known: u32) -> u32 {
    let gains = gains_for(known);
    let walk = plan_walk(work);
    let query_values = fetch_queries(work, thread);
    // Most walks begin with a tile whose keys are all live: fetch it on that guess.
    if !PAGED {
        fetch_guess(work, tile_start(work, walk, 0u), thread);
    }
    if thread == 0u {
        atomicStore(&retry_flags, 0u);
        atomicStore(&needs_residuals, 0u);
        atomicStore(&value_bound, 0u);
    }
    var progress = Progress(0u, start_softmax(thread), vec2(0.0), select(0u, BANDS, (known & WEIGHTS_LOST) != 0u), 0.0);
    var scan = scan_batch(work, walk, 0u, thread);
    var queries: Queries;
    load_queries(query_values, thread, gains.x, &queries);
    progress.key_limit = find_key_limit();
    var sums: Sums;

    for (var batch = 0u; has_tile(work, walk, batch);) {
        if (batch | progress.band) != 0u {
            scan = scan_batch(work, walk, batch, thread);
            scan.masked |= select(0u, 0xffffffffu, progress.band != 0u);
        }
        var ahead = next_tile(work, walk, batch, scan, scan.live);
        if scan.live != 0u && (PAGED || batch != 0u || (scan.masked & 1u) != 0u) {
            fetch_tile(work, ahead, opaque(thread, batch));
        }
        for (progress.remaining = scan.live; progress.remaining != 0u;) {
            // Rescaling stays out of the inner loop, which would otherwise copy the sums for every tile.
            var stale = false;
            loop {
                let tile = ahead;
                progress.remaining &= progress.remaining - 1u;
                ahead = next_tile(work, walk, batch, scan, progress.remaining);
                // References are seldom raised, so weigh at once, and again if one was.
                let before = progress.total;
                let logits = weigh_tile(work, tile, ahead, thread, gains, &queries, &progress);
                if was_raised(tile) {
                    let own = opaque(thread, tile.first_key);
                    progress.total = weigh(own, follow_reference(tile, own, before), logits);
                    workgroupBarrier();
                    if must_rescale(tile) {
                        stale = true;
                        break;
                    }
                }
                add_values(thread, &sums);
                if progress.remaining == 0u {
                    break;
                }
            }
            if stale {
                let own = opaque(thread, progress.remaining / 2u);
                rescale(own, &sums);
                add_values(own, &sums);
            }
        }
        batch += BATCH;
        if progress.band > 1u && !has_tile(work, walk, batch) {
            progress.band--;
            batch = 0u;
        }
    }

    return finish(work, walk, opaque(thread, scan.filler), known, progress, &sums);
}
