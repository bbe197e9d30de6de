// The denominator of a softmax over some of the keys, and how two of them merge.

{% include "lib/finite.wgsl" %}

// Stands for minus infinity, which fast math assumes away: the logit of a hidden key, and the
// log-sum-exp of no keys.
const LOWEST = -1e38f;

// The sum of exp(logit - reference). With no keys it is (LOWEST, 0). If any logit was a NaN or an
// infinity, the sum is a NaN, which all that is computed from it inherits.
struct Total {
    reference: f32,
    sum: f32,
}

fn has_keys(total: Total) -> bool {
    return (bitcast<u32>(total.sum) << 1u) != 0u;
}

// The total of one logit, or of the keys whose log-sum-exp it is. Minus infinity gives no keys.
fn total_of(logit_bits: u32) -> Total {
    let empty = logit_bits >= bitcast<u32>(LOWEST) && logit_bits <= (0x80000000u | INFINITY_BITS);
    let usable = is_finite(logit_bits) && !empty;
    let sum = select(select(logit_bits | 0x00400000u, 0u, empty), bitcast<u32>(1.0f), usable);
    return Total(bitcast<f32>(select(bitcast<u32>(LOWEST), logit_bits, usable)), bitcast<f32>(sum));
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
    return carry(reference, whole.reference) / select(1.0, whole.sum, has_keys(whole));
}

fn log_sum_exp(total: Total) -> f32 {
    let logarithm = log(select(1.0, total.sum, has_keys(total)));
    let found = select(total.sum, total.reference + logarithm, is_finite(bitcast<u32>(total.sum)));
    return select(LOWEST, found, has_keys(total));
}
