// Bringing a step of the vectors into workgroup memory: a run of each for every lane.
//
// Given  DEFERS_SCALE, LANES, QUADS, THREADS, VECTORS

{% include "lib/read_x.wgsl" %}
{% with operand = w %}{% include "lib/raw.wgsl" %}{% endwith %}

// What the vectors are multiplied by. Raw floats may be tiny, and this makes up for half of that, so
// that the products give up as little range at the bottom as at the top.
const GAIN = select(1.0, sqrt(w_RAW_UNIT), DEFERS_SCALE);
const GAINS = vec2(GAIN, select(1.0, GAIN / w_RAW_ODD, DEFERS_SCALE)).xyxy;

// The step, by vector, quad and lane. At the end, the lanes' sums.
var<workgroup> quads: array<vec4<f32>, {{ len.quads }}>;

// The odd pitch keeps the writers of a run in different banks.
fn staged_index(v: u32, quad: u32, lane: u32) -> u32 {
    return (v * QUADS + quad) * (LANES + 1u) + lane;
}

// Neighbouring threads stage the quads of a run.
fn stage_vectors(work: Work, thread: u32, first_run: u32) {
    const AT_ONCE = THREADS / QUADS;
    let quad = thread % QUADS;
    let lane = thread / QUADS;
    {% filter unroll("i", (LANES * QUADS + THREADS - 1) // THREADS) %}
        if LANES >= AT_ONCE || lane < LANES {
            {% filter unroll("v", VECTORS) %}
                quads[staged_index(v, quad, lane) + i * AT_ONCE] = GAINS * read_x(work, v, first_run + lane + i * AT_ONCE, quad);
            {% endfilter %}
        }
    {% endfilter %}
}
