// Makes the best of the slices the next step's token.
//
// Needs   SLICES, at most THREADS

@group(0) @binding(0) var<storage, read> slices: array<Candidate>;
@group(0) @binding(1) var<storage, read_write> tokens: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let best = best_of_workgroup(slices[thread % SLICES], thread);
    if thread == 0u {
        tokens[0] = best.token;
    }
}
