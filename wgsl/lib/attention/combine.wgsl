// Combines partial results, each normalized and with its log-sum-exp.
//
// A workgroup takes COLUMNS quads of the output. The LANES threads that share a quad
// take its partials in turn, PARTIALS_AT_ONCE at a time, so that even a hundred cost one wait for memory.
//
// Given  COLUMNS, PARTIALS_AT_ONCE
// Needs  fetch_partials(item, first, count) -> Partials, for the quad that `item` stands for
//        memory.floats, with room for 6 * THREADS

{% include "lib/softmax.wgsl" %}
{% include "lib/floats.wgsl" %}

const LANES = THREADS / COLUMNS;

struct Partial {
    lse_bits: u32,
    quad: vec4<f32>,
}

alias Partials = array<Partial, PARTIALS_AT_ONCE>;

// A quad's values, weighted relative to the total's reference and multiplied by `shrinkage`.
struct Combined {
    total: Total,
    sum: vec4<f32>,
}

// A power of two by which `count` values can be multiplied, so that their sum cannot overflow.
fn shrinkage(count: u32) -> f32 {
    return bitcast<f32>((126u - firstLeadingBit(count | 1u)) << 23u);
}

// The combined values of `count` partials, as their share of the `whole`.
fn normalized(found: Combined, count: u32, whole: Total) -> vec4<f32> {
    return found.sum * (normalizer(found.total.reference, whole) / shrinkage(count));
}

fn add_partials(before: Combined, fetched: Partials, count: u32) -> Combined {
    var reference = before.total.reference;
    {% filter unroll("i", PARTIALS_AT_ONCE) %}
        reference = max(reference, total_of(fetched[i].lse_bits).reference);
    {% endfilter %}
    let factor = carry(before.total.reference, reference);
    var after = Combined(Total(reference, before.total.sum * factor), before.sum * factor);
    {% filter unroll("i", PARTIALS_AT_ONCE) %}
        let share = total_of(fetched[i].lse_bits);
        let weight = share.sum * carry(share.reference, reference);
        after.total.sum += weight;
        after.sum += (weight * shrinkage(count)) * select(vec4(0.0), fetched[i].quad, has_keys(share));
    {% endfilter %}
    return after;
}

// The first COLUMNS threads get the result over `count` partials.
fn combine(item: u32, count: u32, thread: u32) -> Combined {
    var own = Combined(Total(LOWEST, 0.0), vec4(0.0));
    for (var first = thread / COLUMNS; first < count; first += PARTIALS_AT_ONCE * LANES) {
        own = add_partials(own, fetch_partials(item, first, count), count);
    }

    memory.floats[thread] = own.total.reference;
    workgroupBarrier();
    var whole = Combined(Total(LOWEST, 0.0), vec4(0.0));
    for (var lane = 0u; lane < LANES; lane++) {
        whole.total.reference = max(whole.total.reference, memory.floats[lane * COLUMNS + thread % COLUMNS]);
    }
    let factor = carry(own.total.reference, whole.total.reference);
    memory.floats[THREADS + thread] = own.total.sum * factor;
    write_floats(2u * THREADS + 4u * thread, own.sum * factor);
    workgroupBarrier();
    if thread < COLUMNS {
        for (var lane = 0u; lane < LANES; lane++) {
            whole.total.sum += memory.floats[THREADS + lane * COLUMNS + thread];
            whole.sum += read_floats(2u * THREADS + 4u * (lane * COLUMNS + thread));
        }
    }
    return whole;
}
