// RMS norm: output = x / sqrt(mean(x²) + epsilon) * weight. A workgroup takes one token.
//
// Needs   QUADS, the vec4s in a token's state, and EPSILON_BITS

@group(0) @binding(0) var<storage, read> x: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read> weight: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read_write> output: array<vec4<f32>>;

const ROUNDS = (QUADS + THREADS - 1u) / THREADS;
// The threads' sums are added up as a square: along the rows, and then down.
const SIDE = 16u;

var<workgroup> sums: array<f32, THREADS>;
var<workgroup> row_sums: array<f32, SIDE>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = id.y * QUADS;
    var weighted: array<vec4<f32>, ROUNDS>;
    var sum = 0.0;
    for (var i = 0u; i < ROUNDS; i++) {
        let quad = i * THREADS + thread;
        let value = x[first + min(quad, QUADS - 1u)];
        weighted[i] = value * weight[min(quad, QUADS - 1u)];
        sum += select(0.0, dot(value, value), quad < QUADS);
    }
    sums[thread] = sum;
    workgroupBarrier();

    if thread < SIDE {
        for (var i = 1u; i < THREADS / SIDE; i++) {
            sum += sums[i * SIDE + thread];
        }
        row_sums[thread] = sum;
    }
    workgroupBarrier();

    var total = 0.0;
    for (var i = 0u; i < SIDE; i++) {
        total += row_sums[i];
    }
    let scale = inverseSqrt(total / f32(4u * QUADS) + bitcast<f32>(EPSILON_BITS));
    for (var i = 0u; i < ROUNDS; i++) {
        let quad = i * THREADS + thread;
        if quad < QUADS {
            output[first + quad] = weighted[i] * scale;
        }
    }
}
