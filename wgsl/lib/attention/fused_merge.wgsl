// The split-K reduction within the kernel, which spares a dispatch.
//
// The peers of a group of rows draw tickets. The first tickets stand for the splits, whose
// results are posted to a mailbox. Each workgroup draws until it gets one of the rest, which stand
// for shares of the merge. So it waits only for workgroups that are running, however few those are.
//
// Nothing orders the stores of different workgroups, so each word tells by itself that it has come:
// it is no longer zero. Its one reader clears it, and the last ticket's holder resets the count.
//
// Given  COLUMNS, COUNTER, PARTIALS_AT_ONCE, QUAD_WORDS, ROWS, v_LEN
// Needs  the binding mailbox

{% include "lib/attention/online_softmax.wgsl" %}
{% include "lib/attention/combine.wgsl" %}

const ROW_QUADS = v_LEN / 4u;
const QUADS = ROWS * ROW_QUADS;
// A split posts QUAD_WORDS arrays of QUADS words: one for each component of a quad, and the log-sum-exps.
const SPLIT_WORDS = QUAD_WORDS * QUADS;

var<workgroup> drawn: u32;

// A group of rows has COUNTER words for its count of tickets, then SPLIT_WORDS for each split.
fn counter_index(work: Work) -> u32 {
    return work.row_group * (COUNTER + work.peers * SPLIT_WORDS);
}

fn post(work: Work, index: u32, column: u32, value: vec4<f32>) {
    let start = counter_index(work) + COUNTER + work.split * SPLIT_WORDS + index * ROW_QUADS + column;
    {% filter unroll("word", QUAD_WORDS) %}
        let bits = select(bitcast<u32>(value[word % 4u]), row_lse_bits(index), word == 4u);
        // Zero travels as minus zero.
        atomicStore(&mailbox[start + word * QUADS], select(bits, 0x80000000u, bits == 0u));
    {% endfilter %}
}

fn has_come(words: array<u32, QUAD_WORDS>) -> bool {
    return min(min(min(words[0], words[1]), min(words[2], words[3])), words[4]) != 0u;
}

fn fetch_partials(item: u32, first: u32, count: u32) -> Partials {
    var words: array<array<u32, QUAD_WORDS>, PARTIALS_AT_ONCE>;
    for (var waiting = true; waiting;) {
        {% filter unroll("i", PARTIALS_AT_ONCE) %}
            let split = first + i * LANES;
            if split < count && !has_come(words[i]) {
                {% filter unroll("word", QUAD_WORDS) %}
                    words[i][word] = atomicLoad(&mailbox[item + split * SPLIT_WORDS + word * QUADS]);
                {% endfilter %}
            }
        {% endfilter %}
        waiting = false;
        {% filter unroll("i", PARTIALS_AT_ONCE) %}
            waiting |= first + i * LANES < count && !has_come(words[i]);
        {% endfilter %}
    }
    var fetched: Partials;
    {% filter unroll("i", PARTIALS_AT_ONCE) %}
        let split = first + i * LANES;
        if split < count {
            {% filter unroll("word", QUAD_WORDS) %}
                atomicStore(&mailbox[item + split * SPLIT_WORDS + word * QUADS], 0u);
            {% endfilter %}
        }
        let quad = bitcast<vec4<f32>>(vec4(words[i][0], words[i][1], words[i][2], words[i][3]));
        fetched[i] = Partial(select(bitcast<u32>(LOWEST), words[i][4], split < count), quad);
    {% endfilter %}
    return fetched;
}

// For a workgroup whose ticket, in `work.split`, is past the splits.
fn merge_share(work: Work, thread: u32) {
    let share = work.split - work.splits;
    if thread == 0u && share == work.peers - 1u {
        atomicStore(&mailbox[counter_index(work)], 0u);
    }
    for (var first = share * COLUMNS; first < QUADS; first += work.peers * COLUMNS) {
        let quad = first + thread % COLUMNS;
        let row = find_row(work, quad / ROW_QUADS);
        let item = counter_index(work) + COUNTER + quad;
        let found = combine(item, select(0u, work.splits, row.real), thread);
        if thread < COLUMNS && row.real {
            let whole = with_sink(row, found.total);
            store_quad(work, row, 0u, quad % ROW_QUADS, normalized(found, work.splits, whole));
            if quad % ROW_QUADS == 0u {
                store_lse(work, row, 0u, whole);
            }
        }
    }
}

fn draw(work: Work, thread: u32) -> u32 {
    if thread == 0u {
        drawn = atomicAdd(&mailbox[counter_index(work)], 1u);
    }
    return workgroupUniformLoad(&drawn);
}
