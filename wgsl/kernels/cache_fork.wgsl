// Gives one sequence of a KV cache the rest of another's page table. A thread copies one entry.
//
// Given  THREADS in a workgroup
//        source() and destination(), recorded: the first entry of each table
// From   src/ops/cache/tables.rs

// The cache's bookkeeping: a header, each new token's place, each sequence's fields, and the page tables.
@group(0) @binding(0) var<storage, read_write> tables: array<u32>;

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// workgroup_index.
{% include "lib/grid.wgsl" %}
// EDITS, CLOSED.
{% include "lib/cache/tables.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = workgroup_index(id, grid) * THREADS + thread;
    if tables[EDITS] != CLOSED && source() % params.pages_per_sequence + index < params.pages_per_sequence {
        tables[params.pages + destination() + index] = tables[params.pages + source() + index];
    }
}
