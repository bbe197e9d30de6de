// The denominator of a softmax over some of the keys, and how two of them merge.

// Stands for minus infinity, which fast math assumes away: the logit of a hidden key, and the
// log-sum-exp of no keys.
const LOWEST = -1e38f;

// The sum of exp(logit - reference). With no keys it is (LOWEST, 0).
struct Total {
    reference: f32,
    sum: f32,
}

// The total of one logit, or of the keys whose log-sum-exp it is. Minus infinity gives no keys.
fn total_of(logit_bits: u32) -> Total {
    let empty = logit_bits >= bitcast<u32>(LOWEST);
    return Total(bitcast<f32>(select(logit_bits, bitcast<u32>(LOWEST), empty)), f32(!empty));
}

// What carries a sum that is relative to `old` over to the higher reference `raised`.
// The `min` stops fast math from scaling the two apart for `exp2`, where LOWEST would not cancel.
fn carry(old: f32, raised: f32) -> f32 {
    return exp(min(old - raised, 0.0));
}

fn merge_totals(a: Total, b: Total) -> Total {
    let reference = max(a.reference, b.reference);
    return Total(reference, a.sum * carry(a.reference, reference) + b.sum * carry(b.reference, reference));
}

// What turns values weighted relative to `reference` into their share of the `whole`.
fn normalizer(reference: f32, whole: Total) -> f32 {
    return carry(reference, whole.reference) / select(1.0, whole.sum, whole.sum > 0.0);
}

fn log_sum_exp(total: Total) -> f32 {
    return select(LOWEST, total.reference + log(select(1.0, total.sum, total.sum > 0.0)), total.sum > 0.0);
}
