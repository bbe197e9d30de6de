// Sets one word of a KV cache's tables, if the step may edit them.
//
// Given  word() and value(), recorded
// From   src/ops/cache/tables.rs

// The cache's bookkeeping: a header, each new token's place, each sequence's fields, and the page tables.
@group(0) @binding(0) var<storage, read_write> tables: array<u32>;

// EDITS, CLOSED.
{% include "lib/cache/tables.wgsl" %}

@compute @workgroup_size(1)
fn main() {
    if tables[EDITS] != CLOSED {
        tables[word()] = value();
    }
}
