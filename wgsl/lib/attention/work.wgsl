// What one workgroup attends to: ROWS output rows (HEADS heads of one KV head, times Q queries)
// over one split of the keys.
//
// The grid's x numbers the groups of rows that read one KV head, so that those are neighbours and
// meet in the GPU's cache. Its y numbers the peers that share out their keys, and its z the KV heads
// of each sequence.
//
// Given  FUSED_MERGE, HAS_LENGTHS, HAS_SINKS, HEADS, Q, ROWS, TILE, keys(), v_LEN
// Needs  the bindings lengths, lse, out, sinks

{% include "lib/params.wgsl" %}
{% include "lib/softmax.wgsl" %}
{% with operand = q %}{% include "lib/decoder.wgsl" %}{% endwith %}

struct Work {
    sequence: u32,
    kv_head: u32,
    first_head: u32,
    first_query: u32,
    // The heads of this KV head that the dispatch covers.
    heads: vec2<u32>,
    // The sequence's key count.
    len: u32,
    // The number of these rows among the dispatch's groups of them.
    row_group: u32,
    // The workgroups that have these rows.
    peers: u32,
    split: u32,
    splits: u32,
}

// An output row. One past the last head or query repeats that one's work, and is not `real`.
struct Row {
    head: u32,
    query: u32,
    real: bool,
}

fn address(operand: Strided, row: u32, head: u32, sequence: u32) -> u32 {
    return (operand.base + head * operand.head + sequence * operand.sequence) + row * operand.row;
}

fn ceil_div(a: u32, b: u32) -> u32 {
    return (a + b - 1u) / b;
}

// The quotient and remainder of numbers below 2^16, in a fraction of an integer division's time.
fn divide(a: u32, b: u32) -> vec2<u32> {
    let quotient = u32((f32(a) + 0.5) / f32(b));
    return vec2(quotient, a - quotient * b);
}

// An optimization barrier: `thread`, as a value that the compiler cannot compute before `key` is known.
// What a rare path derives from it is then not hoisted, to take up registers throughout the loop.
fn opaque(thread: u32, key: u32) -> u32 {
    return thread + (key >> 31u);
}

// Whether the workgroups of this dispatch merge their splits themselves: see `fused_merge.wgsl`.
fn merges_splits(work: Work) -> bool {
    return FUSED_MERGE && params.finishes != 0u && work.peers > 1u;
}

// All ones if a KV cache refuses the sequence, whose results are then NaN, and otherwise 0.
//
// Behind a cache's gate, `keys()` is the step's tag. The first word of `lengths` must hold it, to show
// that the tables are this step's, and so must the gate, to show that the layer has this step's tokens.
fn refusal(work: Work) -> u32 {
    {% if HAS_LENGTHS %}
    let is_stale = any(vec2(lengths[0], lengths[params.gate]) != vec2(keys()));
    let is_marked = lengths[params.lengths_base + work.sequence] == 0xffffffffu;
    return select(0u, 0xffffffffu, params.gate != 0u && (is_stale || is_marked));
    {% else %}
    return 0u;
    {% endif %}
}

fn find_work(id: vec3<u32>, grid: vec3<u32>) -> Work {
    var work: Work;
    let x = divide(id.x, params.head_groups);
    let z = divide(id.z, params.kv_heads);
    work.sequence = params.sequences.x + z.x;
    work.kv_head = params.first_kv_head + z.y;
    let group = params.group * vec2(work.kv_head, work.kv_head + 1u);
    work.heads = vec2(max(group.x, params.heads.x), min(group.y, params.heads.y));
    work.first_head = work.heads.x + x.y * HEADS;
    work.first_query = params.queries.x + x.x * Q;
    work.len = keys();
    {% if HAS_LENGTHS %}
    let most = select(work.len, params.gated_keys, params.gate != 0u);
    work.len = min(most, lengths[params.lengths_base + work.sequence]) & ~refusal(work);
    {% endif %}
    work.row_group = id.z * grid.x + id.x;
    work.peers = grid.y;
    work.split = id.y;
    work.splits = grid.y;
    if merges_splits(work) {
        // Any workgroups beyond the tiles are there only to merge.
        work.splits = clamp(ceil_div(min(work.len, params.window), TILE), 1u, grid.y);
    }
    return work;
}

// Whether the workgroup has no rows, as can happen where heads are cut inside a group.
fn is_idle(work: Work) -> bool {
    return work.first_head >= work.heads.y;
}

fn find_row(work: Work, index: u32) -> Row {
    let head = work.first_head + index / Q;
    let query = work.first_query + index % Q;
    let real = index < ROWS && head < work.heads.y && query < params.queries.y;
    return Row(min(head, work.heads.y - 1u), min(query, params.queries.y - 1u), real);
}

// Elements `4 * column` onwards of the row's query.
fn load_query(work: Work, index: u32, column: u32) -> vec4<f32> {
    let row = find_row(work, index);
    return q_levels(q_block_at(address(params.q, row.query, row.head, work.sequence) + 16u * column, 0u), Quad());
}

// How many rows into the output this workgroup's partial result lies.
fn partial_offset(work: Work) -> u32 {
    return (params.piece * work.splits + work.split) * params.partial_rows;
}

// The stores of a real row's result, `offset` rows further on.
fn store_quad(work: Work, row: Row, offset: u32, column: u32, value: vec4<f32>) {
    let result = bitcast<vec4<f32>>(bitcast<vec4<u32>>(value) | vec4(refusal(work)));
    out[address(params.out, row.query, row.head, work.sequence) + offset * (v_LEN / 4u) + column] = result;
}

fn store_lse(work: Work, row: Row, offset: u32, total: Total) {
    if params.write_lse != 0u {
        let result = bitcast<f32>(bitcast<u32>(log_sum_exp(total)) | refusal(work));
        lse[address(params.lse, row.query, row.head, work.sequence) + offset] = result;
    }
}

// `total` with the row's sink, if this dispatch adds it.
fn with_sink(row: Row, total: Total) -> Total {
    {% if HAS_SINKS %}
    if params.finishes != 0u {
        return merge_totals(total, total_of(sinks[params.sinks_base + row.head]));
    }
    {% endif %}
    return total;
}
