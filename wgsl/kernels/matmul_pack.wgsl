// Packs f32 vectors as f16 for `matmul_matrix.wgsl`. A workgroup takes one vector.
//
// Each vector is scaled by a power of two that puts its peak near the top of f16's range. Its quads are
// put in the order in which the product stages its weights, and zeros fill its last step.
//
// Given  THREADS in a workgroup
// From   src/ops/matmul/pack.rs

@group(0) @binding(0) var<storage> x: array<vec4<f32>>;
// For each vector, its lines of eight f16, and then a line that starts with the inverse of its gain.
@group(0) @binding(1) var<storage, read_write> packed: array<vec4<u32>>;

// params: immediates, or else a binding.
{% include "lib/params.wgsl" %}
// workgroup_index.
{% include "lib/grid.wgsl" %}
// finite_peak, gains_for.
{% include "lib/gain.wgsl" %}
// run_quad_in_row.
{% include "lib/run_order.wgsl" %}

var<workgroup> peak: atomic<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let vector = workgroup_index(id, grid);
    if vector >= params.vectors {
        return;
    }
    let first = (params.x_skip / 4u + vector * params.x_stride) / 4u;
    if thread == 0u {
        atomicStore(&peak, 0u);
    }
    var largest = 0u;
    for (var quad = thread; quad < params.quads; quad += 4u * THREADS) {
        let quads = min(quad + vec4(0u, 1u, 2u, 3u) * THREADS, vec4(params.quads - 1u)) + first;
        let peaks = vec4(finite_peak(x[quads.x]), finite_peak(x[quads.y]), finite_peak(x[quads.z]), finite_peak(x[quads.w]));
        largest = max(largest, max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)));
    }
    workgroupBarrier();
    atomicMax(&peak, largest);
    workgroupBarrier();

    let gains = gains_for(atomicLoad(&peak), 14u);
    for (var line = thread; line < params.lines; line += THREADS) {
        packed[vector * params.pitch + line] = vec4(pack_quad(first, 2u * line, gains.x), pack_quad(first, 2u * line + 1u, gains.x));
    }
    if thread == 0u {
        packed[vector * params.pitch + params.lines] = vec4(bitcast<u32>(gains.y));
    }
}

// The quad at `position`, which counts by step, then part, then lane, then within the lane's part.
fn pack_quad(first: u32, position: u32, gain: f32) -> vec2<u32> {
    let part = position / (params.lanes * params.part_quads);
    let run = part / params.parts * params.lanes + position / params.part_quads % params.lanes;
    let quad = part % params.parts * params.part_quads + position % params.part_quads;
    let index = run_quad_in_row(params.run_groups, params.run_quads, run, quad);
    let values = select(vec4(0.0), x[first + min(index, params.quads - 1u)] * gain, index < params.quads);
    let halves = vec4<f16>(select(values, values.xzyw, params.quantized != 0u));
    return bitcast<vec2<u32>>(halves);
}
