// The last dispatch of a pass: proof that the pass ran to its end.

@compute @workgroup_size(1)
fn main() {
    receipt[0] = 1u;
}
