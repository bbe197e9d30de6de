// The best of each slice once noise is added. Adding Gumbel noise, scaled by the temperature, and
// taking the highest is the same as drawing from the softmax.
//
// Needs   VOCABULARY, and SLICES, the number of workgroups

struct Sampling {
    temperature: f32,
    // Tokens further than this below the highest logit are left out.
    reach: f32,
    seed: u32,
}

@group(0) @binding(0) var<storage, read> logits: array<f32>;
@group(0) @binding(1) var<storage, read> peaks: array<Candidate>;
@group(0) @binding(2) var<storage, read> sampling: Sampling;
@group(0) @binding(3) var<storage, read> positions: array<u32>;
@group(0) @binding(4) var<storage, read_write> draws: array<Candidate>;

// The PCG hash.
fn hash(input: u32) -> u32 {
    let state = input * 747796405u + 2891336453u;
    let word = ((state >> ((state >> 28u) + 4u)) ^ state) * 277803737u;
    return (word >> 22u) ^ word;
}

fn gumbel(token: u32) -> f32 {
    let bits = hash(hash(hash(sampling.seed) + positions[0]) + token);
    let chance = (f32(bits >> 9u) + 0.5) / 8388608.0;
    // Close to 1, a GPU's logarithm may round to zero.
    return -log(max(-log(chance), 5e-8));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let lowest = best_of_workgroup(peaks[thread % SLICES], thread).score - sampling.reach;
    var best = NOTHING;
    for (var token = id.x * THREADS + thread; token < VOCABULARY; token += SLICES * THREADS) {
        let logit = logits[token];
        if logit >= lowest {
            best = better(best, Candidate(logit + sampling.temperature * gumbel(token), token));
        }
    }
    best = best_of_workgroup(best, thread);
    if thread == 0u {
        draws[id.x] = best;
    }
}
