// SwiGLU: output = gate * sigmoid(gate) * up.
//
// Needs   QUADS, the vec4s in a token's output;
//         for each input, where a token's part begins (_FIRST) and the step to the next (_STRIDE)

@group(0) @binding(0) var<storage, read> gates: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read> ups: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read_write> output: array<vec4<f32>>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let quad = id.x;
    let token = id.y;
    if quad < QUADS {
        let gate = gates[GATE_FIRST + token * GATE_STRIDE + quad];
        let up = ups[UP_FIRST + token * UP_STRIDE + quad];
        // The limit keeps `exp` finite.
        output[token * QUADS + quad] = gate / (1.0 + exp(min(-gate, vec4(80.0)))) * up;
    }
}
