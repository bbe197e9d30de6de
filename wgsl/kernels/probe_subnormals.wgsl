// Shows whether f16 subnormals survive `unpack2x16float` and the arithmetic after it.
// If they do, thread t reports 3 (t + 1).
//
// Given  THREADS in the one workgroup
// From   src/gpu/probe.rs

@group(0) @binding(0) var<storage, read_write> result: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let pair = unpack2x16float(((thread + 1u) * 0x00020001u) | 0x80000000u);
    result[thread] = u32((pair.x - pair.y) * 0x1p24f);
}
