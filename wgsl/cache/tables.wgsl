// The bookkeeping that all layers of a cache share. One workgroup makes one change to it.
//
// Needs   change(thread), from `advance.wgsl`, `fork.wgsl` or `set.wgsl`

// Mirrored by `Shape` in src/ops/cache/tables.rs. `tables` starts with each new token's place: the
// row that its first KV head goes to.
struct Shape {
    // Where the other tables start. The keys that each sequence attends to in this step:
    lengths: u32,
    // The tokens that each holds, and whether it takes part in steps:
    held: u32,
    taking_part: u32,
    pages: u32,
    sequences: u32,
    pages_per_sequence: u32,
    // 0 without pages.
    page_len: u32,
    // Rows from one sequence to the next, without pages.
    sequence_rows: u32,
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    change(thread);
}

fn page_entry(sequence: u32, index: u32) -> u32 {
    return shape.pages + sequence * shape.pages_per_sequence + index;
}
