// Shows that subgroups are as wide as they claim, and made of consecutive threads.
// Each thread reports the width, and the sum of the squared thread numbers of its subgroup.
//
// Given  THREADS in the one workgroup
// From   src/gpu/probe.rs

@group(0) @binding(0) var<storage, read_write> result: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_size) width: u32) {
    var sum = thread * thread;
    sum += quadSwapX(sum);
    sum += quadSwapY(sum);
    for (var distance = 4u; distance < min(width, THREADS); distance *= 2u) {
        sum += subgroupShuffleXor(sum, distance);
    }
    result[2u * thread] = width;
    result[2u * thread + 1u] = sum;
}
