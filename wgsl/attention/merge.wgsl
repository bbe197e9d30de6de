// Joins partial results, each normalized and with its log-sum-exp, and adds the sink.
//
// LANES threads share each quad of the output and take the partials in turn, so that even a
// hundred of them cost one wait for memory.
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

const COLUMNS = THREADS / LANES;

var<workgroup> references: array<f32, THREADS>;
var<workgroup> totals: array<f32, THREADS>;
var<workgroup> sums: array<vec4<f32>, THREADS>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
) {
    let item = workgroup_index(id, grid) * COLUMNS + thread % COLUMNS;
    let row = min(item / QUADS, params.rows - 1u);
    let column = item % QUADS;
    var sink = Total(LOWEST, 0.0);
    if HAS_SINKS {
        sink = total_of(sinks[params.sinks_base + (params.first_head + row % params.heads) % params.sink_heads]);
    }

    var total = Total(LOWEST, 0.0);
    var sum = vec4(0.0);
    for (var first = thread / COLUMNS; first < partials(); first += AT_ONCE * LANES) {
        var shares: array<Total, AT_ONCE>;
        var quads: array<vec4<f32>, AT_ONCE>;
        var reference = total.reference;
        for (var i = 0u; i < AT_ONCE; i++) {
            let partial = min(first + i * LANES, partials() - 1u);
            let bits = partial_lse_bits(partial, row);
            shares[i] = total_of(select(bitcast<u32>(LOWEST), bits, first + i * LANES == partial));
            quads[i] = partial_quad(partial, row, column);
            reference = max(reference, shares[i].reference);
        }
        let factor = carry(total.reference, reference);
        total = Total(reference, total.sum * factor);
        sum *= factor;
        for (var i = 0u; i < AT_ONCE; i++) {
            let weight = shares[i].sum * carry(shares[i].reference, reference);
            total.sum += weight;
            sum += weight * select(vec4(0.0), quads[i], shares[i].sum > 0.0);
        }
    }

    references[thread] = total.reference;
    workgroupBarrier();
    var whole = Total(LOWEST, 0.0);
    for (var lane = 0u; lane < LANES; lane++) {
        whole.reference = max(whole.reference, references[lane * COLUMNS + thread % COLUMNS]);
    }
    let factor = carry(total.reference, whole.reference);
    totals[thread] = total.sum * factor;
    sums[thread] = sum * factor;
    workgroupBarrier();
    if thread >= COLUMNS || item >= params.rows * QUADS {
        return;
    }

    sum = vec4(0.0);
    for (var lane = 0u; lane < LANES; lane++) {
        whole.sum += totals[lane * COLUMNS + thread];
        sum += sums[lane * COLUMNS + thread];
    }
    let with_sink = merge_totals(whole, sink);
    var out_row = row;
    if !PACKED {
        let token = row / params.heads;
        out_row = row % params.heads + token % params.queries * params.query_rows + token / params.queries * params.sequence_rows;
    }
    out[params.out_base + out_row * QUADS + column] = sum * normalizer(whole.reference, with_sink);
    if HAS_LSE && column == 0u {
        lse[params.lse_base + out_row] = log_sum_exp(with_sink);
    }
}
