// Copies one page of every head out of a piece of a KV cache into a spare page, or back.
//
// A page and its copy may lie in different bindings, so the copy goes by way of the spare. A thread
// copies a line of 16 bytes. An octet is 8 rows, which are a whole number of lines in every format.
//
// Given  THREADS in a workgroup, and RESTORE, if the copy goes from the spare to the cache
//        page() and tag(), recorded: the page, and the low bits of the step's number
// From   src/ops/cache/copy.rs

// The cache's bookkeeping.
@group(0) @binding(0) var<storage> tables: array<u32>;
@group(0) @binding(1) var<storage, read_write> cache: array<vec4<u32>>;
@group(0) @binding(2) var<storage, read_write> spare: array<vec4<u32>>;

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// workgroup_index.
{% include "lib/grid.wgsl" %}
// CURRENT.
{% include "lib/cache/header.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let line = workgroup_index(id, grid) * THREADS + thread;
    let spare_octet = line / params.octet_lines;
    let pool_page = spare_octet / params.page_octets * params.pages + page();
    let octet = pool_page * params.page_octets + spare_octet % params.page_octets - params.first_octet;
    // The pages are this step's only until a step that was recorded later begins.
    let in_time = tables[CURRENT] == tag();
    if !in_time || line >= arrayLength(&spare) || octet >= params.octets {
        return;
    }
    let at = params.skip_lines + octet * params.octet_lines + line % params.octet_lines;
    if RESTORE {
        cache[at] = spare[line];
    } else {
        spare[line] = cache[at];
    }
}
