// Getting a step of a vector into the lanes' registers. Each quad is read and converted once in the
// workgroup: SHARERS neighbouring threads share out a run, and hand it over in workgroup memory.
//
// Given  LANES, QUADS, RUN_WORDS, SHARERS, VECTORS

{% include "lib/finite.wgsl" %}
{% include "lib/read_x.wgsl" %}
{% include "kernels/matvec_int8/limbs.wgsl" %}
{% include "kernels/matvec_int8/staging.wgsl" %}

const SEGMENTS = QUADS / SEGMENT_QUADS;

// The quads that one thread converts.
alias Share = array<vec4<f32>, QUADS / SHARERS>;

// A lane's run.
struct Input {
    quads: array<Limbs, QUADS>,
    sums: array<i32, SEGMENTS>,
    peak: f32,
}

// The bits of the largest magnitude in each thread's share.
var<workgroup> peaks: array<u32, {{ len.peaks }}>;

fn read_shares(work: Work, thread: u32, step_number: u32) -> array<Share, VECTORS> {
    var shares: array<Share, VECTORS>;
    {% filter unroll("v", VECTORS) %}
        {% filter unroll("i", QUADS // SHARERS) %}
            shares[v][i] = read_x(work, v, step_number * LANES + thread / TEAMS, i * SHARERS + thread % SHARERS);
        {% endfilter %}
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
            let first = run * RUN_WORDS + thread % SHARERS * 3u;
            {% filter unroll("word", 3) %}
                w_data[first + (i * SHARERS * 3u + word)][0] = converted[word];
            {% endfilter %}
        {% endfilter %}
    }
    workgroupBarrier();

    {% filter unroll("quad", QUADS) %}
        {% filter unroll("word", 3) %}
            input.quads[quad][word] = w_data[lane * RUN_WORDS + (quad * 3u + word)][0];
        {% endfilter %}
        input.sums[quad / SEGMENT_QUADS] += quad_sum(input.quads[quad]);
    {% endfilter %}
    return input;
}
