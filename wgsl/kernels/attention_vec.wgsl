// FA-vec: softmax(scale * Q K^T + mask) V in f32 arithmetic, with K and V decoded in registers.
// Logits may be capped, biased by ALiBi or hidden by position, and a sink may join the denominator.
//
// A workgroup takes a few rows (heads times queries) of one KV head, over one split of the keys, and
// every element that it decodes serves all those rows. A team of lanes shares each key, a slice to a
// lane. A team takes four keys at a time, so that each query element and each weight that it
// fetches from workgroup memory serves four products.
//
// Given  THREADS in a workgroup, ROWS that it takes, and TILE, the keys of one step
//        K_LANES and V_LANES in a team, for scores (32 over ggml's NE) and for values
//        OWN_QUADS, the quads of each output row that a lane sums
//        BATCH, the tiles that are scanned at once for visible keys
//        WIDE_VALUES, if V's format reaches the top of f32's range
//        HAS_MASK, HAS_SINKS, HAS_LENGTHS, PAGED and FUSED_MERGE, for the optional bindings
//        q, k, v and mask, the operands (src/shader/operand.rs), whose `line` is the type of one load
//        len, the lengths of the arrays in workgroup memory
//        unroll, which repeats its body (src/shader/templates.rs)
// From   src/ops/attention/: vec/geometry.rs, shader.rs for what both kernels share, fused_merge.rs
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
// Work, find_work, is_idle: the workgroup's rows and split.
{% include "lib/attention/work.wgsl" %}
// take_splits, which calls `attend` below, and merges the splits if FUSED_MERGE.
{% include "lib/attention/split_k.wgsl" %}
// plan_walk, has_tile, scan_batch, last_scan, next_tile: the split's tiles that have a visible key.
{% include "lib/attention/walk.wgsl" %}
// start_softmax, find_logits, mask_logits, raise_reference, follow_reference, weigh, must_rescale,
// row_factors, share_total, leads_row, conclude.
{% include "lib/attention/online_softmax.wgsl" %}
// By way of lib/decoder.wgsl, k_prepare and v_prepare, which stage a format's codebook.
{% for operand in [k, v] %}{% include "kernels/attention_vec/reader.wgsl" %}{% endfor %}
// load_queries, score_keys.
{% include "kernels/attention_vec/scores.wgsl" %}
// Sums, add_values, sums_overflow, start_values, store_sums.
{% include "kernels/attention_vec/values.wgsl" %}

struct Memory {
    // Scaled queries, in the order that makes a team's reads neighbours.
    queries: array<vec4<f32>, {{ len.queries }}>,
    weights: array<vec4<f32>, {{ len.weights }}>,
    // The lanes' shares of the scores. At the end, the teams' shares of the output.
    floats: array<f32, {{ len.floats }}>,
}

var<workgroup> memory: Memory;
// The work, which is read from here at each use so that it takes no registers in between.
var<workgroup> parked: Work;

const K_TEAMS = THREADS / K_LANES;
const V_TEAMS = THREADS / V_LANES;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
) {
    let work = find_work(id, grid);
    if !is_idle(work) {
        if thread == 0u {
            parked = work;
        }
        k_prepare(thread, THREADS);
        v_prepare(thread, THREADS);
        take_splits(work, thread);
    }
}

// Attends over one split. With values near the top of f32's range, the sums of a first attempt
// overflow. It then returns 1, and is called again with that as `retry`.
fn attend(work: Work, thread: u32, retry: u32) -> u32 {
    if thread == 0u {
        parked.split = work.split;
    }
    start_values(thread, retry);
    load_queries(work, thread);
    var total = start_softmax(thread);
    var sums: Sums;

    for (var batch = 0u; ; batch += BATCH) {
        let unparked = workgroupUniformLoad(&parked);
        let walk = plan_walk(unparked);
        if !has_tile(unparked, walk, batch) {
            break;
        }
        for (var remaining = scan_batch(unparked, walk, batch, thread).live; remaining != 0u; remaining &= remaining - 1u) {
            let tile = next_tile(parked, plan_walk(parked), batch, last_scan(), remaining);

            // Scores.
            for (var first = 0u; first < TILE; first += 4u * K_TEAMS) {
                let key = first + 4u * (thread / K_LANES);
                if 4u * K_TEAMS <= TILE || key < TILE {
                    score_keys(parked, tile, key, thread % K_LANES);
                }
            }
            workgroupBarrier();

            // Weights.
            var logits = find_logits(thread);
            if tile.masked {
                mask_logits(parked, tile, thread, &logits);
            }
            raise_reference(tile, thread, total, logits);
            workgroupBarrier();
            total = weigh(thread, follow_reference(tile, thread, total), logits);
            workgroupBarrier();

            // Values.
            if must_rescale(tile) {
                {% filter unroll("i", ROWS * OWN_QUADS) %}
                    sums[i] *= row_factors[i / OWN_QUADS];
                {% endfilter %}
            }
            for (var first = 0u; first < TILE; first += 4u * V_TEAMS) {
                let key = first + 4u * (thread / V_LANES);
                if 4u * V_TEAMS <= TILE || key < TILE {
                    add_values(parked, tile, key, thread % V_LANES, &sums);
                }
            }
        }
    }

    share_total(thread, total);
    workgroupBarrier();
    {% if WIDE_VALUES %}
    if retry == 0u && sums_overflow(thread, &sums) {
        return 1u;
    }
    {% endif %}
    if leads_row(thread) {
        conclude(parked, thread, total);
    }
    workgroupBarrier();
    store_sums(parked, thread, &sums);
    return 0u;
}
