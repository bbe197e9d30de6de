// The matrix kernel's way through a split.
//
// Few subgroups share a multiprocessor, so each one's time is the sum of its own delays. Every
// branch in the loop over tiles counts.

const LARGEST_F16 = 65504.0;

// Bit 0 is set if K has overflowed f16, and bit 1 if V has.
var<workgroup> overflows: atomic<u32>;

struct Progress {
    // The tiles of the batch that are still to come.
    remaining: u32,
    total: Total,
    // Bounds on the magnitudes of K and V.
    bounds: vec2<f32>,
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
    workgroupBarrier();
    score_keys(thread, queries);
    workgroupBarrier();
    let logits = find_logits(work, tile, thread, (*progress).total);
    (*progress).total = weigh(thread, (*progress).total, logits);
    if !V_IS_K {
        (*progress).bounds.y = max((*progress).bounds.y, v_stage_tile(thread, gains.y));
    }
    workgroupBarrier();
    return logits;
}

// A block's values can exceed f16's range. Then a first attempt hands on no values, and returns the
// bits of `overflows`. Given those as `scaled`, a second one scales K or V down while they are f16.
fn attend(work: Work, thread: u32, scaled: u32) -> u32 {
    let gains = select(vec2(1.0), vec2(1.0 / CODE_UNIT), (vec2(scaled) & vec2(1u, 2u)) != vec2(0u));
    let walk = plan_walk(work);
    let query_values = fetch_queries(work, thread);
    // Most walks begin with a tile whose keys are all live: fetch it on that guess.
    if !PAGED {
        fetch_tile(work, Tile(0u, tile_start(work, walk, 0u), false, 0u), thread);
    }
    if thread == 0u {
        atomicStore(&overflows, 0u);
    }
    var progress = Progress(0u, start_softmax(thread), vec2(0.0));
    var survey = survey_batch(work, walk, 0u, thread);
    var queries: Queries;
    load_queries(query_values, thread, gains.x, &queries);
    var sums: Sums;

    for (var batch = 0u; has_tile(work, walk, batch); batch += BATCH) {
        if batch != 0u {
            survey = survey_batch(work, walk, batch, thread);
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
    }

    let overflowed = pack_bits(vec4(progress.bounds * gains, 0.0, 0.0) > vec4(LARGEST_F16));
    if overflowed != 0u {
        atomicOr(&overflows, overflowed);
    }
    conclude(work, pinned(thread, survey.anchor), progress.total);
    let outcome = atomicLoad(&overflows);
    if outcome != 0u && scaled == 0u {
        workgroupBarrier();
        return outcome;
    }
    store_sums(work, pinned(thread, survey.anchor), 1.0 / select(gains.y, gains.x, V_IS_K), &sums);
    return 0u;
}
