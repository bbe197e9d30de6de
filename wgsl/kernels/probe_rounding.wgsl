// Shows whether `pack2x16float` rounds to nearest even, keeps subnormals and overflows to infinity.
// Each thread takes a binade, and reports how many ties and neighbours of ties came out wrong.
//
// Given  THREADS in the one workgroup
// From   src/gpu/probe.rs

@group(0) @binding(0) var<storage, read_write> result: array<u32>;

// narrow_f16, which rounds by hand.
{% include "lib/narrow.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let binade = (thread + 64u) << 23u;
    var wrong = 0u;
    for (var bit = 12u; bit < 24u; bit++) {
        // A tie below an even step, one below an odd step, and the last of the binade.
        for (var i = 0u; i < 3u; i++) {
            let tie = binade | ((select(2u * i + 1u, 0xffffffffu, i == 2u) << bit) & 0x7fffffu);
            let values = bitcast<vec4<f32>>(vec4(tie - 1u, tie, tie + 1u, tie | 0x80000000u));
            let exact = narrow_f16(values, false);
            let packed = vec2(pack2x16float(values.xy), pack2x16float(values.zw));
            wrong += u32(any(packed != (exact.xz | (exact.yw << vec2(16u)))));
        }
    }
    result[thread] = wrong;
}
