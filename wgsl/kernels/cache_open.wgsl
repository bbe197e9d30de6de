// Lets a step edit a KV cache's tables, unless a step that was recorded after it has already begun.
//
// Given  tag(), recorded: the low bits of the step's number
//        clears(), recorded: whether only the sequences that join take part
// From   src/ops/cache/tables.rs

// The cache's bookkeeping: a header, each new token's place, each sequence's fields, and the page tables.
@group(0) @binding(0) var<storage, read_write> tables: array<u32>;

// EDITS, CLOSED, OPEN, CLEARING, lead.
{% include "lib/cache/tables.wgsl" %}

@compute @workgroup_size(1)
fn main() {
    tables[EDITS] = select(select(OPEN, CLEARING, clears() != 0u), CLOSED, lead(tag()) == 0u);
}
