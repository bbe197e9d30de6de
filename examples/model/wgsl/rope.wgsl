// RoPE: turns each pair of neighbours in Q and K by an angle that grows with the token's position.
// It also packs Q, K and V, which may come out of one stacked product, as the cache takes them.
//
// Needs   HEAD_QUADS, Q_QUADS and KV_QUADS, the vec4s in a head and in all of a token's heads;
//         for each input, where a token's part begins (_FIRST) and the step to the next (_STRIDE)

@group(0) @binding(0) var<storage, read> q_in: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read> k_in: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read> v_in: array<vec4<f32>>;
@group(0) @binding(3) var<storage, read> positions: array<u32>;
// The cosine and sine of two pairs.
@group(0) @binding(4) var<storage, read> rotations: array<vec4<f32>>;
@group(0) @binding(5) var<storage, read_write> q: array<vec4<f32>>;
@group(0) @binding(6) var<storage, read_write> k: array<vec4<f32>>;
@group(0) @binding(7) var<storage, read_write> v: array<vec4<f32>>;

fn rotate(pairs: vec4<f32>, by: vec4<f32>) -> vec4<f32> {
    return pairs * by.xxzz + pairs.yxwz * by.yyww * vec4(-1.0, 1.0, -1.0, 1.0);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let quad = id.x;
    let token = id.y;
    if quad >= Q_QUADS {
        return;
    }
    let query = q_in[Q_FIRST + token * Q_STRIDE + quad];
    let key = k_in[K_FIRST + token * K_STRIDE + quad % KV_QUADS];
    let value = v_in[V_FIRST + token * V_STRIDE + quad % KV_QUADS];
    let rotation = rotations[positions[token] * HEAD_QUADS + quad % HEAD_QUADS];
    q[token * Q_QUADS + quad] = rotate(query, rotation);
    if quad < KV_QUADS {
        k[token * KV_QUADS + quad] = rotate(key, rotation);
        v[token * KV_QUADS + quad] = value;
    }
}
