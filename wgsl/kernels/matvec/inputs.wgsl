// Getting a step of a vector into the lanes' registers. Each quad is read and converted once in the
// workgroup: SHARERS neighbouring threads share out a run, and hand it over in workgroup memory.
//
// Given  COLUMNS, LANES, QUADS, QUAD_WORDS, ROW_RUNS, RUN_QUADS, RUN_WORDS, SHARERS, SINGLES,
//        VECTORS
// Needs  Converted, Sum, convert(quad, peak) and quad_sum(converted), from `dot_f32.wgsl` or `dot_int8.wgsl`
//        the binding x

{% include "lib/params.wgsl" %}
{% include "lib/finite.wgsl" %}
{% include "lib/runs.wgsl" %}
{% include "kernels/matvec/staging.wgsl" %}

// A run's QUADS quads are numbered group by group. A segment is those that share a scale.
const SEGMENT_QUADS = min(RUN_QUADS, w_SCALE_QUADS);
const SEGMENTS = QUADS / SEGMENT_QUADS;

// The quads that one thread converts.
alias Share = array<vec4<f32>, QUADS / SHARERS>;

// A lane's run.
struct Input {
    quads: array<Converted, QUADS>,
    sums: array<Sum, SEGMENTS>,
    peak: f32,
}

// The bits of the largest magnitude in each thread's share.
var<workgroup> peaks: array<u32, {{ len.peaks }}>;

fn weights_quad(row: w_Block, run: u32, quad: u32) -> Place {
    return place_in_run(row, run, quad / RUN_QUADS, quad % RUN_QUADS);
}

fn ends_segment(quad: u32) -> bool {
    return (quad + 1u) % SEGMENT_QUADS == 0u;
}

// Adds a segment's product to `total`, given the sums of its levels times elements, and of its elements.
fn add_segment(total: f32, place: Place, products: f32, elements: f32) -> f32 {
    let scale = w_scale(place.block, place.at);
    let scaled = total + scale.factor * products;
    return select(scaled, scaled + scale.offset * elements, w_HAS_OFFSET);
}

// With SINGLES, a row is no whole number of quads, and each element stands in for one.
fn read_share(thread: u32, vector: u32, step_number: u32) -> Share {
    let first = (params.x_skip / 4u + vector * COLUMNS) / select(4u, 1u, SINGLES);
    let run = min(step_number * LANES + thread / TEAMS, ROW_RUNS - 1u);
    var share: Share;
    {% filter unroll("i", QUADS // SHARERS) %}
        let quad = i * SHARERS + thread % SHARERS;
        share[i] = vec4<f32>(x[first + quad_in_row(run, quad / RUN_QUADS, quad % RUN_QUADS)]);
    {% endfilter %}
    return share;
}

fn read_shares(work: Work, step_number: u32) -> array<Share, VECTORS> {
    var shares: array<Share, VECTORS>;
    {% filter unroll("v", VECTORS) %}
        shares[v] = read_share(work.thread, min(work.first_vector + v, params.vectors - 1u), step_number);
    {% endfilter %}
    return shares;
}

// Never zero, so that it can divide. It is a NaN or an infinity if the run holds one.
fn run_peak(lane: u32) -> f32 {
    var peak = bitcast<u32>(1e-30f);
    for (var i = 0u; i < SHARERS; i++) {
        peak = max(peak, peaks[i * LANES + lane]);
    }
    return bitcast<f32>(peak);
}

fn exchange(thread: u32, share: Share) -> Input {
    let run = thread / TEAMS % LANES;
    var largest = 0u;
    {% filter unroll("i", QUADS // SHARERS) %}
        largest = max(largest, peak_bits(share[i]));
    {% endfilter %}
    peaks[thread % TEAMS * LANES + run] = largest;
    workgroupBarrier();

    let lane = thread % LANES;
    var input: Input;
    input.peak = run_peak(lane);
    let peak = run_peak(run);
    if thread % TEAMS < SHARERS {
        {% filter unroll("i", QUADS // SHARERS) %}
            let converted = convert(share[i], peak);
            let first = run * RUN_WORDS + thread % SHARERS * QUAD_WORDS;
            {% filter unroll("word", QUAD_WORDS) %}
                w_data[first + (i * SHARERS * QUAD_WORDS + word)][0] = converted[word];
            {% endfilter %}
        {% endfilter %}
    }
    workgroupBarrier();

    {% filter unroll("quad", QUADS) %}
        {% filter unroll("word", QUAD_WORDS) %}
            input.quads[quad][word] = w_data[lane * RUN_WORDS + (quad * QUAD_WORDS + word)][0];
        {% endfilter %}
        input.sums[quad / SEGMENT_QUADS] += quad_sum(input.quads[quad]);
    {% endfilter %}
    return input;
}
