// Merges partial results of attention, each with its log-sum-exp, and adds the sinks.
//
// The partials are those of one call's splits, or a PAIR of the caller's. A workgroup takes COLUMNS
// quads of the output, and its threads share out their partials. Rows count from the first of the
// dispatch: heads fastest, then queries, then sequences.
//
// Given  THREADS in a workgroup, COLUMNS, and QUADS in a row
//        PARTIALS_AT_ONCE, the partials that a thread loads before it uses any
//        PACKED, if the output rows follow each other without gaps
//        PAIR, HAS_LSE and HAS_SINKS, for the optional bindings
//        splits(), the recorded number of partials, unless they are a PAIR
//        len, the lengths of the arrays in workgroup memory
//        unroll, which repeats its body (src/shader/templates.rs)
// From   src/ops/attention/merge/kernel.rs

@group(0) @binding(0) var<storage, read_write> out: array<vec4<f32>>;
{% if HAS_LSE %}@group(0) @binding(1) var<storage, read_write> lse: array<f32>;{% endif %}
{% if HAS_SINKS %}@group(0) @binding(2) var<storage> sinks: array<u32>;{% endif %}
// The values and log-sum-exps of all splits, one after another, or of the first of a pair.
@group(0) @binding(3) var<storage> partial_out: array<vec4<f32>>;
@group(0) @binding(4) var<storage> partial_lse: array<u32>;
{% if PAIR %}
@group(0) @binding(5) var<storage> second_out: array<vec4<f32>>;
@group(0) @binding(6) var<storage> second_lse: array<u32>;
{% endif %}

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// workgroup_index.
{% include "lib/grid.wgsl" %}
// Total, LOWEST, total_of, merge_totals, log_sum_exp.
{% include "lib/softmax.wgsl" %}
// Partial, Partials, LANES, normalized, and combine, which calls `fetch_partials` below.
{% include "lib/attention/combine.wgsl" %}

struct Memory {
    // Arrays are aligned only to their elements, and quads are read at once from multiples of 16 bytes.
    alignment: vec4<u32>,
    floats: array<f32, {{ len.floats }}>,
}

var<workgroup> memory: Memory;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
) {
    let item = workgroup_index(id, grid) * COLUMNS + thread % COLUMNS;
    let row = row_of(item);
    let column = item % QUADS;
    var sink = Total(LOWEST, 0.0);
    {% if HAS_SINKS %}
    sink = total_of(sinks[params.sinks_base + (params.first_head + row % params.heads) % params.sink_heads]);
    {% endif %}
    let found = combine(item, partials(), thread);
    if thread >= COLUMNS || item >= params.rows * QUADS {
        return;
    }

    let whole = merge_totals(found.total, sink);
    var out_row = row;
    if !PACKED {
        let token = row / params.heads;
        out_row = row % params.heads + token % params.queries * params.query_rows + token / params.queries * params.sequence_rows;
    }
    out[params.out_base + out_row * QUADS + column] = normalized(found, partials(), whole);
    {% if HAS_LSE %}
    if column == 0u {
        lse[params.lse_base + out_row] = log_sum_exp(whole);
    }
    {% endif %}
}

fn row_of(item: u32) -> u32 {
    return min(item / QUADS, params.rows - 1u);
}

fn fetch_partials(item: u32, first: u32, count: u32) -> Partials {
    var fetched: Partials;
    {% filter unroll("i", PARTIALS_AT_ONCE) %}
        let wanted = first + i * LANES;
        let partial = min(wanted, count - 1u);
        let bits = select(bitcast<u32>(LOWEST), partial_lse_bits(partial, row_of(item)), wanted == partial);
        fetched[i] = Partial(bits, partial_quad(partial, row_of(item), item % QUADS));
    {% endfilter %}
    return fetched;
}

{% if PAIR %}
fn partials() -> u32 {
    return 2u;
}

fn partial_lse_bits(partial: u32, row: u32) -> u32 {
    if partial == 0u {
        return partial_lse[params.first.y + row];
    }
    return second_lse[params.second.y + row];
}

fn partial_quad(partial: u32, row: u32, column: u32) -> vec4<f32> {
    if partial == 0u {
        return partial_out[params.first.x + row * QUADS + column];
    }
    return second_out[params.second.x + row * QUADS + column];
}
{% else %}
fn partials() -> u32 {
    return splits();
}

fn partial_lse_bits(partial: u32, row: u32) -> u32 {
    return partial_lse[partial * params.rows + row];
}

fn partial_quad(partial: u32, row: u32, column: u32) -> vec4<f32> {
    return partial_out[(partial * params.rows + row) * QUADS + column];
}
{% endif %}
