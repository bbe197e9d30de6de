// Reading the vectors of a product.
//
// Given  RUN_GROUPS, RUN_QUADS, SINGLES
// Needs  the binding x

{% include "lib/product.wgsl" %}
{% include "lib/run_order.wgsl" %}

// A quad of a run of the workgroup's vector `v`. The last run and vector stand in for those past the
// end. With SINGLES, a row is no whole number of quads, and each element stands in for one.
fn read_x(work: Work, v: u32, run: u32, quad: u32) -> vec4<f32> {
    let vector = min(work.first_vector + v, vectors() - 1u);
    let first = (params.x_skip / 4u + vector * params.x_stride) / select(4u, 1u, SINGLES);
    return vec4<f32>(x[first + run_quad_in_row(RUN_GROUPS, RUN_QUADS, within_row(run), quad)]);
}

// `sum` plus the dot product of a quad of weights and one of a vector, in four instructions.
fn add_dot(sum: f32, a: vec4<f32>, b: vec4<f32>) -> f32 {
    let first = fma(a.x, b.x, sum);
    return select(fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, first))), first, SINGLES);
}
