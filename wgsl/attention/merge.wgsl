// Merges partial results in a dispatch of its own, COLUMNS quads to a workgroup, and adds the sink.
//
// Needs  partials(), partial_lse_bits(partial, row) and partial_quad(partial, row, column)

// Mirrored by `Params` in src/ops/attention/merge.rs. Rows count from the first of the dispatch,
// heads fastest, then queries, then sequences.
struct Params {
    // The index of the first row's result, and the rows from one query, head or sequence to the next.
    out_base: u32,
    lse_base: u32,
    query_rows: u32,
    sequence_rows: u32,
    rows: u32,
    heads: u32,
    queries: u32,
    sinks_base: u32,
    // Where each of two separate partials starts: values, then log-sum-exp.
    first: vec2<u32>,
    second: vec2<u32>,
    first_head: u32,
    sink_heads: u32,
}

struct Memory {
    // Arrays are aligned only to their elements, and quads are read at once from multiples of 16 bytes.
    alignment: vec4<u32>,
    pool: array<f32, POOL>,
}

var<workgroup> memory: Memory;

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
    if HAS_SINKS {
        sink = total_of(sinks[params.sinks_base + (params.first_head + row % params.heads) % params.sink_heads]);
    }
    let found = combine(item, partials(), thread);
    if thread >= COLUMNS || item >= params.rows * QUADS {
        return;
    }

    let with_sink = merge_totals(found.total, sink);
    var out_row = row;
    if !PACKED {
        let token = row / params.heads;
        out_row = row % params.heads + token % params.queries * params.query_rows + token / params.queries * params.sequence_rows;
    }
    out[params.out_base + out_row * QUADS + column] = normalized(found, partials(), with_sink);
    if HAS_LSE && column == 0u {
        lse[params.lse_base + out_row] = log_sum_exp(with_sink);
    }
}
