// The highest score in a workgroup, with its token. Among equals, the lowest token wins.
//
// Needs   NO_TOKEN, which wins if any logit is a NaN or an infinity

struct Candidate {
    score: f32,
    token: u32,
}

const NOTHING = Candidate(-3e38, NO_TOKEN);
const FAULT = Candidate(3e38, NO_TOKEN);

var<workgroup> candidates: array<Candidate, THREADS>;

fn better(best: Candidate, other: Candidate) -> Candidate {
    if other.score > best.score || (other.score == best.score && other.token < best.token) {
        return other;
    }
    return best;
}

fn best_of_workgroup(own: Candidate, thread: u32) -> Candidate {
    var best = own;
    candidates[thread] = best;
    for (var distance = THREADS / 2u; distance > 0u; distance /= 2u) {
        workgroupBarrier();
        if thread < distance {
            best = better(best, candidates[thread + distance]);
            candidates[thread] = best;
        }
    }
    return workgroupUniformLoad(&candidates[0]);
}
