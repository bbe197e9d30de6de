// The highest logit of each slice of the vocabulary.
//
// Needs   VOCABULARY, and SLICES, the number of workgroups

@group(0) @binding(0) var<storage, read> logits: array<u32>;
@group(0) @binding(1) var<storage, read_write> peaks: array<Candidate>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var best = NOTHING;
    for (var token = id.x * THREADS + thread; token < VOCABULARY; token += SLICES * THREADS) {
        // Fast math may drop a comparison that would catch a NaN, so this looks at the exponent's bits.
        if (logits[token] & 0x7f800000u) == 0x7f800000u {
            best = FAULT;
        } else {
            best = better(best, Candidate(bitcast<f32>(logits[token]), token));
        }
    }
    best = best_of_workgroup(best, thread);
    if thread == 0u {
        peaks[id.x] = best;
    }
}
