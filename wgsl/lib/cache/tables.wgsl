// The bookkeeping that all layers of a cache share.
//
// Given  the index of each of a sequence's fields:
//          LENGTH    the keys that it attends to in the current step, or OUT, or REFUSED
//          NEXT      the position of its next token
//        The host sets these when the sequence joins a step:
//          CLAIM     1, plus the age of the step that its last token rests on, if it is to be checked
//          WITNESS   the page of that token
//        MAX_TAG
// Needs  the binding tables

{% include "lib/params.wgsl" %}
{% include "lib/cache/header.wgsl" %}

// The sequence sits the step out. The host writes this too.
const OUT = 0u;
// Some of its tokens are missing, or it is unclear whether it takes part. Attention gives it NaN.
const REFUSED = 0xffffffffu;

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
