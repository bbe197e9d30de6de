// One tile's way from its bytes to its weights.
//
// Few subgroups share a multiprocessor, so each one's time is the sum of its own delays. Every
// branch here counts.
//
// Given  FETCH_FIRST, V_IS_K, k_QUANTIZED

{% for operand in [k, v] %}{% include "kernels/attention_matrix/reader.wgsl" %}{% endfor %}
{% include "lib/attention/online_softmax.wgsl" %}
{% include "kernels/attention_matrix/scores.wgsl" %}
{% include "kernels/attention_matrix/bands.wgsl" %}

// Rounding queries and quantized keys to f16 changes a logit by about 2^-12 of the scaled query's norm
// times the key's largest element. Once that product exceeds this limit, the products with their
// residuals are added, for the rest of the split.
const ROUNDING_LIMIT = 8.0;
var<workgroup> needs_residuals: atomic<u32>;

// What a thread carries from tile to tile.
struct Progress {
    // The tiles of the batch that are still to come.
    remaining: u32,
    total: Total,
    // Bounds on the magnitudes of K and V.
    bounds: vec2<f32>,
    // The band of logits that the walk takes, or 0 for all.
    band: u32,
    // The bound on K from which residuals are needed. It is 0 if a query is not finite.
    key_limit: f32,
}

fn fetch_tile(work: Work, tile: Tile, thread: u32) {
    var k_slots = k_direct_slots(tile, thread);
    var v_slots = v_direct_slots(tile, thread);
    if !is_direct(tile) {
        k_slots = k_scanned_slots(tile, opaque(thread, tile.first_key));
        v_slots = v_scanned_slots(tile, opaque(thread, tile.first_key));
    }
    fetch_slots(work, k_slots, v_slots, thread);
}

// Fetches the tile from `first_key` before it is known which of its keys are live, if any.
fn fetch_guess(work: Work, first_key: u32, thread: u32) {
    fetch_slots(work, k_clamped_slots(first_key, thread), v_clamped_slots(first_key, thread), thread);
}

// K and V are fetched together, since NVIDIA's GPUs wait for all loads under way or for none.
fn fetch_slots(work: Work, k_slots: k_Slots, v_slots: v_Slots, thread: u32) {
    k_fetch_tile(work, k_slots, thread);
    if !V_IS_K {
        v_fetch_tile(work, v_slots, thread);
    }
}

// After `load_queries`: the `key_limit` of Progress.
fn find_key_limit() -> f32 {
    let norm = atomicLoad(&query_norm);
    return select(0.0, ROUNDING_LIMIT / max(bitcast<f32>(norm), 1e-30), is_finite(norm));
}

// Scores the staged keys, and ends with a barrier.
fn score_tile(tile: Tile, thread: u32, gain: f32, queries: ptr<function, Queries>) {
    {% if k.QUANTIZED %}
    let exact = atomicLoad(&needs_residuals) != 0u;
    score_keys(thread, queries, LEADING_PART, false);
    workgroupBarrier();
    if exact {
        let own = opaque(thread, tile.first_key);
        if !HAS_SPARE_ROWS {
            score_keys(own, queries, RESIDUAL_PART, true);
            workgroupBarrier();
        }
        k_stage_residuals(own, gain);
        workgroupBarrier();
        score_keys(own, queries, LEADING_PART, true);
        workgroupBarrier();
        if V_IS_K {
            k_stage_tile(own, gain);
        }
    }
    {% else %}
    score_keys(thread, queries, LEADING_PART | RESIDUAL_PART, false);
    workgroupBarrier();
    {% endif %}
}

// Stages the tile that was fetched and its weights, and fetches `ahead` if any tiles remain.
fn weigh_tile(work: Work, tile: Tile, ahead: Tile, thread: u32, gains: vec2<f32>, queries: ptr<function, Queries>, progress: ptr<function, Progress>) -> Logits {
    k_receive();
    v_receive();
    if FETCH_FIRST && (*progress).remaining != 0u {
        fetch_tile(work, ahead, thread);
    }
    (*progress).bounds.x = max((*progress).bounds.x, k_stage_tile(thread, gains.x));
    if !FETCH_FIRST && (*progress).remaining != 0u {
        fetch_tile(work, ahead, thread);
    }
    if k_QUANTIZED && (*progress).bounds.x >= (*progress).key_limit {
        atomicStore(&needs_residuals, 1u);
    }
    workgroupBarrier();
    score_tile(tile, thread, gains.x, queries);
    var logits = find_logits(thread);
    if !V_IS_K {
        (*progress).bounds.y = max((*progress).bounds.y, v_stage_tile(thread, gains.y));
    }
    if tile.masked {
        mask_logits(work, tile, thread, &logits);
        if (*progress).band != 0u {
            keep_band((*progress).band, opaque(thread, tile.first_key), &logits);
        }
    }
    raise_reference(tile, thread, (*progress).total, logits);
    (*progress).total = weigh(thread, (*progress).total, logits);
    workgroupBarrier();
    return logits;
}
