// Starts a step of a KV cache: gives each new token its position and its place, and lengthens its sequence.
//
// A sequence is refused if any layer lacks some of its earlier tokens: it stores nothing. A late
// step, whose pages may have other owners by now, does nothing at all.
//
// Given  THREADS in the one workgroup
//        tag() and layers(), recorded: the low bits of the step's number, and the cache's layers
//        PLACES, the word of `tables` from which the tokens' places follow
//        LENGTH, NEXT, CLAIM and WITNESS, which number a sequence's fields
// From   src/ops/cache/tables.rs

// The cache's bookkeeping: a header, each new token's place, each sequence's fields, and the page tables.
@group(0) @binding(0) var<storage, read_write> tables: array<u32>;
// Each new token's position in its sequence, for the caller's shaders.
@group(0) @binding(1) var<storage, read_write> positions: array<u32>;

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// The header's words CURRENT, CLOCK, OWED, PLACED, PREVIOUS, COMPLETED, EDITS and STANDING, the values
// CLOSED, CLEARING, OUT, REFUSED and NOWHERE, and the functions field and lead. It also says what each
// field holds.
{% include "lib/cache/tables.wgsl" %}

// A step's standing. A step that was recorded later has begun:
const LATE = 0u;
// The step before it has not, and may have changed who takes part:
const AFTER_GAP = 1u;
const IN_TURN = 2u;
// It relies on no edit of an earlier step:
const AFRESH = 3u;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    if thread == 0u && params.begins != 0u {
        begin();
    }
    storageBarrier();
    let in_time = u32(tables[STANDING] != LATE);
    let completed = min(params.stamp_range.y, tables[COMPLETED]);
    for (var i = params.stamp_range.x + thread; i < in_time * completed; i += THREADS) {
        stamp(tables[PLACES + i]);
    }
    storageBarrier();
    for (var i = params.sequence_range.x + thread; i < in_time * params.sequence_range.y; i += THREADS) {
        tables[field(LENGTH, i)] = advance(i);
    }
    storageBarrier();
    for (var i = params.token_range.x + thread; i < in_time * params.token_range.y; i += THREADS) {
        place(i);
    }
}

fn begin() {
    let steps = lead(tag());
    let standing = select(select(AFTER_GAP, IN_TURN, steps == 1u), LATE, steps == 0u);
    tables[STANDING] = select(standing, AFRESH, tables[EDITS] == CLEARING);
    tables[EDITS] = CLOSED;
    if steps != 0u {
        tables[PREVIOUS] = tables[CLOCK];
        tables[COMPLETED] = select(0u, tables[PLACED], tables[OWED] == 0u);
        tables[CURRENT] = tag();
        tables[CLOCK] += steps;
        tables[OWED] = layers();
        tables[PLACED] = params.sequences * params.tokens;
    }
}

// Notes that the previous step stored a token at `row` in every layer.
fn stamp(row: u32) {
    if row != NOWHERE {
        let home = row / select(params.page_len, params.sequence_rows, params.page_len == 0u);
        tables[params.stamps + home] = tables[PREVIOUS];
    }
}

// The sequence's LENGTH in this step.
fn advance(sequence: u32) -> u32 {
    let claim = tables[field(CLAIM, sequence)];
    let before = tables[field(LENGTH, sequence)];
    var is_sound = tables[STANDING] == IN_TURN && before != REFUSED && tables[COMPLETED] != 0u;
    if claim != 0u {
        // Whichever step has stored tokens there since rested on the one that is needed.
        let home = select(tables[field(WITNESS, sequence)], sequence, params.page_len == 0u);
        is_sound = claim == 1u || tables[CLOCK] - tables[params.stamps + home] < claim;
        tables[field(CLAIM, sequence)] = 0u;
    } else if tables[STANDING] == AFRESH || (tables[STANDING] == IN_TURN && before == OUT) {
        return OUT;
    }
    tables[field(NEXT, sequence)] += params.tokens;
    return select(REFUSED, tables[field(NEXT, sequence)], is_sound);
}

fn place(token: u32) {
    let sequence = token / params.tokens;
    let len = tables[field(LENGTH, sequence)];
    var position = 0u;
    var row = NOWHERE;
    if len != OUT && len != REFUSED {
        position = len - params.tokens + token % params.tokens;
        row = sequence * params.sequence_rows + position;
        if params.page_len != 0u {
            let entry = sequence * params.pages_per_sequence + position / params.page_len;
            row = tables[params.pages + entry] * params.page_len + position % params.page_len;
        }
    }
    tables[PLACES + token] = row;
    positions[token] = position;
}
