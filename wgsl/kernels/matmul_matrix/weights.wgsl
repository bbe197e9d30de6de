// Reading a step of the tile's rows into registers, and staging it as f16, a part at a time.
//
// Given  LANES, OWN_ROWS, PARTS, PITCH, QUADS, THREADS

{% include "lib/product.wgsl" %}
{% include "lib/matrices.wgsl" %}
{% include "lib/gain.wgsl" %}

const PART_QUADS = QUADS / PARTS;

{% if w.QUANTIZED %}
{% with operand = w %}{% include "lib/halves.wgsl" %}{% endwith %}

struct Run {
    codes: array<u32, QUADS>,
    scales: array<vec2<f16>, QUADS / SEGMENT_QUADS>,
}

fn read_run(row: w_Block, number: u32, gain: f32, peak: ptr<function, u32>) -> Run {
    var run: Run;
    {% filter unroll("quad", QUADS) %}
        let place = weights_quad(row, number, quad);
        run.codes[quad] = w_codes(place.block, place.at);
        if ends_segment(quad) {
            let scale = w_scale(place.block, place.at);
            run.scales[quad / SEGMENT_QUADS] = w_half_scale(scale, gain);
            *peak = max(*peak, finite_peak(vec4(w_bound(scale))));
        }
    {% endfilter %}
    return run;
}
{% else %}
struct Run {
    quads: array<vec4<f16>, QUADS>,
}

fn read_run(row: w_Block, number: u32, gain: f32, peak: ptr<function, u32>) -> Run {
    var run: Run;
    {% filter unroll("quad", QUADS) %}
        let place = weights_quad(row, number, quad);
        {% if w.format == "f16" %}
        run.quads[quad] = bitcast<vec4<f16>>(w_pairs(place.block, place.at));
        {% else %}
        let values = w_levels(place.block, place.at);
        run.quads[quad] = vec4<f16>(values * gain);
        *peak = max(*peak, finite_peak(values));
        {% endif %}
    {% endfilter %}
    return run;
}

fn w_overflows(bound: f32) -> bool {
    return bound > LARGEST_F16;
}
{% endif %}

// One for each of the thread's rows.
alias Runs = array<Run, OWN_ROWS>;

fn own_row(thread: u32, i: u32) -> u32 {
    return thread / LANES + i * (THREADS / LANES);
}

// It raises `peak` to the bits of a bound on the finite weights, before their gain.
fn read_runs(work: Work, thread: u32, step_number: u32, gain: f32, peak: ptr<function, u32>) -> Runs {
    let number = within_row(step_number * LANES + thread % LANES);
    var runs: Runs;
    {% filter unroll("i", OWN_ROWS) %}
        runs[i] = read_run(weights_row(work, own_row(thread, i)), number, gain, peak);
    {% endfilter %}
    return runs;
}

fn stage_runs(thread: u32, part: u32, runs: ptr<function, Runs>) {
    {% filter unroll("i", OWN_ROWS) %}
        let first = own_row(thread, i) * PITCH + thread % LANES * PART_QUADS;
        {% filter unroll("n", QUADS // PARTS) %}
            let quad = part * PART_QUADS + n;
            {% if w.QUANTIZED %}
            stage(first + n, w_halves((*runs)[i].codes[quad], (*runs)[i].scales[quad / SEGMENT_QUADS]));
            {% else %}
            stage(first + n, (*runs)[i].quads[quad]);
            {% endif %}
        {% endfilter %}
    {% endfilter %}
}

var<workgroup> tile_peak: atomic<u32>;
var<workgroup> agreed_peak: u32;

// The gain for the tile's weights and its inverse, or ones if they need none. Below 2^-8, most would
// be subnormal.
fn better_gains(thread: u32, peak: u32) -> vec2<f32> {
    atomicMax(&tile_peak, peak);
    workgroupBarrier();
    if thread == 0u {
        agreed_peak = atomicLoad(&tile_peak);
    }
    let bits = workgroupUniformLoad(&agreed_peak);
    let fits = bits == 0u || (bits >= bitcast<u32>(0x1p-8f) && !w_overflows(bitcast<f32>(bits)));
    return select(gains_for(bits, 5u), vec2(1.0), fits);
}
