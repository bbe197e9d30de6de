// The matrix kernel's way through a split.
//
// Few subgroups share a multiprocessor, so each one's time is the sum of its own delays. Every
// branch in the loop over tiles counts.

// Why an attempt must be repeated: K or V has overflowed f16, or weights have been lost.
const K_OVERFLOWS = 1u;
const V_OVERFLOWS = 2u;
const WEIGHTS_LOST = 4u;
var<workgroup> troubles: atomic<u32>;

// Rounding a key to f16 changes its logit by about 2^-12 of the query's norm times the key's largest
// element. Once that product exceeds this, what the rounding left out is scored as well.
const ROUNDING_LIMIT = 8.0;
var<workgroup> scores_residuals: atomic<u32>;

struct Progress {
    // The tiles of the batch that are still to come.
    remaining: u32,
    total: Total,
    // Bounds on the magnitudes of K and V.
    bounds: vec2<f32>,
    // The band of logits that the walk takes, or 0 for all.
    band: u32,
}

// K and V are fetched together, since NVIDIA's GPUs wait for all loads under way or for none.
fn fetch_tile(work: Work, tile: Tile, thread: u32) {
    var k_slots = k_direct_slots(tile, thread);
    var v_slots = v_direct_slots(tile, thread);
    if !is_direct(tile) {
        k_slots = k_surveyed_slots(tile, pinned(thread, tile.first_key));
        v_slots = v_surveyed_slots(tile, pinned(thread, tile.first_key));
    }
    k_fetch_tile(work, k_slots, thread);
    if !V_IS_K {
        v_fetch_tile(work, v_slots, thread);
    }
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
    if k_CODED && (*progress).bounds.x * bitcast<f32>(atomicLoad(&query_norm)) > ROUNDING_LIMIT {
        atomicStore(&scores_residuals, 1u);
    }
    workgroupBarrier();
    let inexact = k_CODED && atomicLoad(&scores_residuals) != 0u;
    score_keys(thread, queries, false);
    workgroupBarrier();
    {% if k_QUANTIZED %}
    if inexact {
        let own = pinned(thread, tile.first_key);
        k_stage_residuals(own, gains.x);
        workgroupBarrier();
        score_keys(own, queries, true);
        workgroupBarrier();
        {% if V_IS_K_ %}
        k_stage_tile(own, gains.x);
        {% endif %}
    }
    {% endif %}
    var logits = find_logits(thread);
    if tile.edged {
        mask_logits(work, tile, thread, &logits);
        if (*progress).band != 0u {
            keep_band((*progress).band, pinned(thread, tile.first_key), &logits);
        }
    }
    raise_reference(tile, thread, (*progress).total, logits);
    (*progress).total = weigh(thread, (*progress).total, logits);
    if !V_IS_K {
        (*progress).bounds.y = max((*progress).bounds.y, v_stage_tile(thread, gains.y));
    }
    workgroupBarrier();
    return logits;
}

// An attempt that meets a new trouble hands on no values, and returns all troubles so far. Given
// those as `known`, the next scales K or V down while they are f16, or takes the logits in bands.
fn attend(work: Work, thread: u32, known: u32) -> u32 {
    let gains = select(vec2(1.0), vec2(1.0 / CODE_UNIT), (vec2(known) & vec2(K_OVERFLOWS, V_OVERFLOWS)) != vec2(0u));
    let walk = plan_walk(work);
    let query_values = fetch_queries(work, thread);
    // Most walks begin with a tile whose keys are all live: fetch it on that guess.
    let first_key = tile_start(work, walk, 0u);
    if !PAGED && first_key >= params.slots.x && first_key + TILE <= params.slots.y {
        fetch_tile(work, Tile(0u, first_key, false, 0u), thread);
    }
    if thread == 0u {
        atomicStore(&troubles, 0u);
        atomicStore(&scores_residuals, 0u);
        atomicStore(&value_bound, 0u);
    }
    var progress = Progress(0u, start_softmax(thread), vec2(0.0), select(0u, BANDS, (known & WEIGHTS_LOST) != 0u));
    var survey = survey_batch(work, walk, 0u, thread);
    var queries: Queries;
    load_queries(query_values, thread, gains.x, &queries);
    var sums: Sums;

    for (var batch = 0u; has_tile(work, walk, batch);) {
        if (batch | progress.band) != 0u {
            survey = survey_batch(work, walk, batch, thread);
            survey.edged |= select(0u, 0xffffffffu, progress.band != 0u);
        }
        var ahead = next_tile(work, walk, batch, survey, survey.busy);
        if survey.busy != 0u && (PAGED || batch != 0u || (survey.edged & 1u) != 0u) {
            fetch_tile(work, ahead, pinned(thread, batch));
        }
        for (progress.remaining = survey.busy; progress.remaining != 0u;) {
            // Rescaling stays out of the inner loop, which would otherwise copy the sums for every tile.
            var stale = false;
            loop {
                let tile = ahead;
                progress.remaining &= progress.remaining - 1u;
                ahead = next_tile(work, walk, batch, survey, progress.remaining);
                // References are seldom raised, so weigh at once, and again if one was.
                let before = progress.total;
                let logits = weigh_tile(work, tile, ahead, thread, gains, &queries, &progress);
                if was_raised(tile) {
                    let own = pinned(thread, tile.first_key);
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
                let own = pinned(thread, progress.remaining / 2u);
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

    let own = pinned(thread, survey.anchor);
    let bounds = progress.bounds * gains;
    let overflowed = select(0u, K_OVERFLOWS, k_overflows(bounds.x)) | select(0u, V_OVERFLOWS, v_overflows(bounds.y));
    if overflowed != 0u {
        atomicOr(&troubles, overflowed);
    }
    share_total(own, progress.total);
    sample_sums(own, select(bounds.y, bounds.x, V_IS_K), &sums);
    workgroupBarrier();
    if leads_row(own) {
        conclude(work, own, progress.total);
        if lost_weights(own / ROW_THREADS, progress.total, (walk.some.y - walk.some.x) / work.splits + TILE) {
            atomicOr(&troubles, WEIGHTS_LOST);
        }
    }
    workgroupBarrier();
    let all = known | atomicLoad(&troubles);
    if all != known {
        workgroupBarrier();
        return all;
    }
    store_sums(work, own, 1.0 / select(gains.y, gains.x, V_IS_K), &sums);
    return 0u;
}
