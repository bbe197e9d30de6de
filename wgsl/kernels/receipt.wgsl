// The last dispatch of a pass: proof that the pass ran to its end.
//
// From   src/gpu/transfer.rs

@group(0) @binding(0) var<storage, read_write> receipt: array<u32>;

@compute @workgroup_size(1)
fn main() {
    receipt[0] = 1u;
}
