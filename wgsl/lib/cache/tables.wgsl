// The bookkeeping that all layers of a cache share.
//
// Given  the index of each of a sequence's fields. These last from step to step:
//          NEXT      the position of its next token
//          ROLE      OUT, SOUND, BROKEN or UNKNOWN
//          HELD      the end of the last tokens that were stored for it
//        The host sets these when the sequence joins a step:
//          CLAIM     1, plus the age of the step that its last token rests on, if it is to be checked
//          WITNESS   the page of that token
//        These describe the present step:
//          LENGTH    the keys that it attends to
//          START     its first position
//          ACTION    SKIP, STORE or REFUSE
//          FLOOR     the first position that a refusal may write to
//        MAX_TAG
// Needs  the binding tables

{% include "lib/params.wgsl" %}
{% include "lib/cache/header.wgsl" %}

const CLOSED = 0u;
const OPEN = 1u;
// Open, and only the sequences that join take part.
const CLEARING = 2u;

fn field(index: u32, sequence: u32) -> u32 {
    return params.fields + index * params.sequences + sequence;
}

// How many steps the one with this tag is ahead of the clock. It is 0 if the step is late.
fn lead(step_tag: u32) -> u32 {
    let steps = (step_tag - tables[CLOCK]) & MAX_TAG;
    return select(steps, 0u, steps > MAX_TAG / 2u);
}

fn set_page(entry: u32, page: u32) {
    tables[params.pages + entry] = page;
    tables[params.view + entry] = page;
}
