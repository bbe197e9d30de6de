// The bookkeeping that all layers of a cache share.
//
// Given   the index of each of a sequence's fields. These last from step to step:
//           NEXT      the position of its next token
//           ROLE      OUT, SOUND, BROKEN or UNKNOWN
//           HELD      the end of the last tokens that were stored for it
//         The host sets these when the sequence joins a step:
//           CLAIM     1, plus the age of the step that its last token rests on, if it is to be checked
//           WITNESS   the page of that token
//         These describe the present step:
//           LENGTH    the keys that it attends to
//           START     its first position
//           ACTION    SKIP, STORE or REFUSE
//           FLOOR     the first position that a refusal may write to
// Needs   `header.wgsl`

// Mirrored by `Shape` in src/ops/cache/tables.rs.
struct Shape {
    // Where the tables after the places start. The sequences' fields:
    fields: u32,
    // For each page, or for each sequence if there are none, the last step that stored tokens in it:
    stamps: u32,
    // The page tables, and the copy of them that attention reads:
    pages: u32,
    view: u32,
    sequences: u32,
    pages_per_sequence: u32,
    // 0 without pages.
    page_len: u32,
    // A page that no sequence holds.
    void_page: u32,
    // Rows from one sequence to the next, without pages.
    sequence_rows: u32,
    // The rest is the share of a step that one dispatch of `advance.wgsl` takes.
    tokens: u32,
    begins: u32,
    padding: u32,
    first_sequence: u32,
    end_sequence: u32,
    first_token: u32,
    end_token: u32,
    first_entry: u32,
    end_entry: u32,
}

const CLOSED = 0u;
const OPEN = 1u;
// Open, and only the sequences that join take part.
const CLEARING = 2u;

fn field(index: u32, sequence: u32) -> u32 {
    return shape.fields + index * shape.sequences + sequence;
}

// How many steps the one with this tag is ahead of the clock. It is 0 if the step is late.
fn lead(step_tag: u32) -> u32 {
    let steps = (step_tag - tables[CLOCK]) & MAX_TAG;
    return select(steps, 0u, steps > MAX_TAG / 2u);
}

fn set_page(entry: u32, page: u32) {
    tables[shape.pages + entry] = page;
    tables[shape.view + entry] = page;
}
