// Which keys a row sees, and the bias on each.
//
// Given  CAUSAL, HAS_MASK, MASK_PER_HEAD, MASK_PER_SEQUENCE

{% include "lib/attention/work.wgsl" %}
{% if HAS_MASK %}
{% with operand = mask %}{% include "lib/sources/lines.wgsl" %}{% endwith %}
{% endif %}

const MINUS_INFINITY_F16 = 0xfc00u;

// The keys that `query` may see by position, from x up to y. The last query sits on the last key.
fn visible_range(work: Work, query: u32) -> vec2<u32> {
    if !CAUSAL {
        return vec2(0u, work.len);
    }
    let end = max(work.len + query + 1u, params.all_queries) - params.all_queries;
    return vec2(max(end, params.window) - params.window, end);
}

// Bit i is set if `first + i` lies in `range`, for i below 8.
fn range_bits(range: vec2<u32>, first: u32) -> u32 {
    let ends = clamp(range, vec2(first), vec2(first + 8u)) - first;
    return (0xffu << ends.x) & ~(0xffu << ends.y) & 0xffu;
}

// The mask's values for four keys from `key`, two to a word, or zeros if there is no mask.
fn mask_pairs(work: Work, row: Row, key: u32) -> vec2<u32> {
    {% if HAS_MASK %}
    let head = select(0u, row.head % params.mask_heads, MASK_PER_HEAD);
    let sequence = select(0u, work.sequence % params.mask_sequences, MASK_PER_SEQUENCE);
    let start = address(params.mask, row.query, head, sequence) + 2u * key;
    return vec2(mask_load(start, start % 4u, 0u, 0u), mask_load(start, start % 4u, 0u, 1u));
    {% else %}
    return vec2(0u);
    {% endif %}
}

fn unpair(pairs: vec2<u32>) -> vec4<u32> {
    return (pairs.xxyy >> vec4(0u, 16u, 0u, 16u)) & vec4(0xffffu);
}

// A bit for each of the four keys that the mask does not hide.
fn shown_bits(pairs: vec2<u32>) -> u32 {
    return pack_bits(unpair(pairs) != vec4(MINUS_INFINITY_F16));
}

// Bit i is set if component i is true.
fn pack_bits(flags: vec4<bool>) -> u32 {
    let bits = select(vec4(0u), vec4(1u, 2u, 4u, 8u), flags);
    return bits.x | bits.y | bits.z | bits.w;
}

fn alibi_slope(head: u32) -> f32 {
    let power = params.alibi_heads;
    let step = select(f32(head - power) + 0.5, f32(head + 1u), head < power);
    return select(exp2(-params.max_bias * step / f32(power)), 1.0, params.max_bias == 0.0);
}

// `logits` for four keys from `key`, with the bias added, and LOWEST for those hidden.
// `live` has a bit for each key that the cache holds.
fn apply_mask(work: Work, row: Row, key: u32, live: u32, logits: vec4<f32>) -> vec4<f32> {
    let bits = unpair(mask_pairs(work, row, key));
    let in_range = live & range_bits(visible_range(work, row.query), key);
    let visible = (vec4(in_range) & vec4(1u, 2u, 4u, 8u)) != vec4(0u);
    // Infinities are recognised by their bits and never become floats: fast math assumes them away.
    let hidden = select(vec4(true), bits == vec4(MINUS_INFINITY_F16), visible);
    let finite = select(bits, vec4(0u), hidden);
    let bias = vec4(unpack2x16float(finite.x | (finite.y << 16u)), unpack2x16float(finite.z | (finite.w << 16u)));
    return select(logits + alibi_slope(row.head) * bias, vec4(LOWEST), hidden);
}
