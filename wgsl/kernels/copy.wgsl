// A plain copy: the yardstick for kernels that are bound by memory. Each workgroup moves
// DEPTH * THREADS lines of 16 bytes, and the buffers hold a whole number of those.
//
// Given  THREADS in a workgroup, and DEPTH, the lines that each moves
// From   src/measure/bandwidth.rs

@group(0) @binding(0) var<storage> source: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> destination: array<vec4<u32>>;

// workgroup_index.
{% include "lib/grid.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let first = workgroup_index(id, grid) * DEPTH * THREADS + thread;
    if first >= arrayLength(&source) {
        return;
    }
    var lines: array<vec4<u32>, DEPTH>;
    for (var i = 0u; i < DEPTH; i++) {
        lines[i] = source[first + i * THREADS];
    }
    for (var i = 0u; i < DEPTH; i++) {
        destination[first + i * THREADS] = lines[i];
    }
}
