// Starts a step of a KV cache: gives each new token its position and its place, and lengthens its sequence.
//
// A sequence whose earlier tokens were never stored is refused. So is every sequence of a late
// step, whose pages may have other owners by now. A refused sequence stores none of its tokens:
// it writes rows of NaN where they can harm nothing, and attends to those.
//
// Given  THREADS in the one workgroup
//        tag() and keys(), recorded: the low bits of the step's number, and its longest sequence
//        PLACES, the word of `tables` from which the tokens' places follow
//        LENGTH, NEXT, ROLE, CLAIM, WITNESS, HELD, START, ACTION and FLOOR, which number a sequence's fields
// From   src/ops/cache/tables.rs

// The cache's bookkeeping: a header, each new token's place, each sequence's fields, and the page tables.
@group(0) @binding(0) var<storage, read_write> tables: array<u32>;
// Each new token's position in its sequence, for the caller's shaders.
@group(0) @binding(1) var<storage, read_write> positions: array<u32>;

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// The header's words CLOCK, CURRENT, EDITS, STANDING, REFUSES and REFUSED, the values CLOSED, CLEARING,
// NOWHERE and VOID, and the functions field and lead. It also says what each field holds.
{% include "lib/cache/tables.wgsl" %}

// A step's standing. A step that was recorded later has begun:
const LATE = 0u;
// The step before it has not, and may have changed who takes part:
const AFTER_GAP = 1u;
const IN_TURN = 2u;
// It relies on no edit of an earlier step:
const AFRESH = 3u;

// A sequence's role. The host writes OUT too.
const OUT = 0u;
const SOUND = 1u;
// It takes part, but some of its tokens are missing.
const BROKEN = 2u;
// Nothing is known of it, not even whether it takes part.
const UNKNOWN = 3u;

// A sequence's action in this step.
const SKIP = 0u;
const STORE = 1u;
const REFUSE = 2u;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    if thread == 0u && params.begins != 0u {
        begin();
    }
    storageBarrier();
    for (var i = params.sequence_range.x + thread; i < params.sequence_range.y; i += THREADS) {
        decide(i);
    }
    storageBarrier();
    for (var i = params.token_range.x + thread; i < params.token_range.y; i += THREADS) {
        place(i);
    }
    if (tables[REFUSES] | tables[REFUSED]) != 0u {
        for (var i = params.entry_range.x + thread; i < params.entry_range.y; i += THREADS) {
            let refused = tables[field(ACTION, i / params.pages_per_sequence)] == REFUSE;
            tables[params.view + i] = select(tables[params.pages + i], params.void_page, refused);
        }
    }
}

fn begin() {
    let steps = lead(tag());
    let standing = select(select(AFTER_GAP, IN_TURN, steps == 1u), LATE, steps == 0u);
    tables[STANDING] = select(standing, AFRESH, tables[EDITS] == CLEARING);
    tables[EDITS] = CLOSED;
    tables[CLOCK] += steps;
    tables[CURRENT] = tag();
    tables[REFUSED] = tables[REFUSES];
    tables[REFUSES] = 0u;
}

fn decide(sequence: u32) {
    var role = UNKNOWN;
    if tables[STANDING] != LATE {
        role = find_role(sequence);
        tables[field(ROLE, sequence)] = role;
        tables[field(CLAIM, sequence)] = 0u;
    }
    var start = 0u;
    var lowest = 0u;
    if role == SOUND || role == BROKEN {
        start = tables[field(NEXT, sequence)];
        tables[field(NEXT, sequence)] = start + params.tokens;
    } else if role == UNKNOWN && keys() != 0u {
        // These are the positions of the step's longest sequence. Any other may have tokens there.
        start = keys() - params.tokens;
        let is_own = params.sequences == 1u && tables[STANDING] != LATE;
        lowest = select(tables[field(HELD, sequence)], 0u, is_own || params.page_len != 0u);
    }
    let action = select(select(REFUSE, STORE, role == SOUND), SKIP, role == OUT || keys() == 0u);
    if action == STORE {
        tables[field(HELD, sequence)] = start + params.tokens;
    } else if action == REFUSE {
        tables[REFUSES] = 1u;
    }
    tables[field(START, sequence)] = start;
    tables[field(FLOOR, sequence)] = lowest;
    tables[field(ACTION, sequence)] = action;
    tables[field(LENGTH, sequence)] = select(start + params.tokens, 0u, action == SKIP || lowest > start);
}

fn find_role(sequence: u32) -> u32 {
    let claim = tables[field(CLAIM, sequence)];
    if claim != 0u {
        // Whichever step has stored tokens there since rested on the one that is needed.
        let home = select(tables[field(WITNESS, sequence)], sequence, params.page_len == 0u);
        let age = tables[CLOCK] - tables[params.stamps + home];
        return select(BROKEN, SOUND, claim == 1u || age < claim);
    }
    if tables[STANDING] == IN_TURN {
        return tables[field(ROLE, sequence)];
    }
    return select(UNKNOWN, OUT, tables[STANDING] == AFRESH);
}

fn place(token: u32) {
    let sequence = token / params.tokens;
    let action = tables[field(ACTION, sequence)];
    let position = tables[field(START, sequence)] + token % params.tokens;
    var home = sequence;
    var row = sequence * params.sequence_rows + position;
    if params.page_len != 0u {
        let entry = sequence * params.pages_per_sequence + position / params.page_len;
        home = select(params.void_page, tables[params.pages + entry], action == STORE);
        row = home * params.page_len + position % params.page_len;
    }
    if action == STORE {
        tables[params.stamps + home] = tables[CLOCK];
    }
    let is_written = action != SKIP && position >= tables[field(FLOOR, sequence)];
    tables[PLACES + token] = select(NOWHERE, select(row | VOID, row, action == STORE), is_written);
    positions[token] = select(position, 0u, action == SKIP);
}
