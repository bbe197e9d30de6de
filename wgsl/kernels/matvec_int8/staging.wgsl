// Bringing a round's weights into workgroup memory.
//
// A lane's bytes are few, scattered and ill aligned, and reading them from the buffer would cost a
// cache lookup for every word. So neighbouring threads copy neighbouring lines of 16 bytes instead.
// Each row takes ROW_LINES of them, from the line in which the step starts.
//
// A thread can only wait for all of its loads at once. So the threads form FETCH_GROUPS, which take turns
// at fetching a round: while one waits, the others' loads keep the memory busy.
//
// Given  DEPTH, FETCH_GROUPS, LANES, ROW_BYTES, ROW_LINES, STEPS, STEP_BYTES, THREADS, THREAD_LINES,
//        UNROLL, WHOLE_LINES
// Needs  the binding weights

{% include "lib/product.wgsl" %}

const TEAMS = THREADS / LANES;
const ROUND_ROWS = TEAMS * UNROLL;
const ROUND_LINES = ROUND_ROWS * ROW_LINES;
const FETCH_THREADS = THREADS / FETCH_GROUPS;

// What the decoder reads, word by word. Between steps it carries the vectors.
var<workgroup> w_data: array<array<u32, 1>, {{ len.w_data }}>;

// A matrix whose rows are not whole lines may end inside one, so it is bound as words.
// The last line or word stands in for those past the end.
fn weights_line(index: u32) -> vec4<u32> {
    if ROW_BYTES % 16u == 0u {
        return vec4<u32>(weights[min(index, arrayLength(&weights) - 1u)]);
    }
    var line: vec4<u32>;
    for (var word = 0u; word < 4u; word++) {
        line[word] = vec4<u32>(weights[min(4u * index + word, arrayLength(&weights) - 1u)]).x;
    }
    return line;
}

// The rounds that have any row of the matrix.
fn count_rounds(work: Work) -> u32 {
    return min((params.rows - work.first_row - 1u) / ROUND_ROWS + 1u, DEPTH / UNROLL);
}

// Where a step of a round's first row starts in the buffer.
fn round_address(work: Work, turn: u32, step_number: u32) -> u32 {
    return params.weights_skip + (work.first_row + turn * ROUND_ROWS) * ROW_BYTES + step_number * STEP_BYTES;
}

// The thread's line number `i` of a round. Threads past the last line repeat it.
fn line_in_round(thread: u32, i: u32) -> u32 {
    let line = i * FETCH_THREADS + thread % FETCH_THREADS;
    return select(line, min(line, ROUND_LINES - 1u), (i + 1u) * FETCH_THREADS > ROUND_LINES);
}

fn fetch_group(thread: u32) -> u32 {
    return thread / FETCH_THREADS % FETCH_GROUPS;
}

alias Fetched = array<vec4<u32>, THREAD_LINES>;

// What lies past the end of a row or of the matrix may be fetched too, but never counts.
fn fetch(work: Work, thread: u32, turn: u32, step_number: u32) -> Fetched {
    let start = round_address(work, turn, step_number);
    var fetched: Fetched;
    {% filter unroll("i", THREAD_LINES) %}
        let line = line_in_round(thread, i);
        let row = line / ROW_LINES;
        var index = (start + row * ROW_BYTES) / 16u + line % ROW_LINES;
        if WHOLE_LINES && ROW_BYTES >= STEP_BYTES {
            // Where a step is a whole row, the division drops out.
            index = start / 16u + line + row * (max(ROW_BYTES / 16u, ROW_LINES) - ROW_LINES);
        }
        fetched[i] = weights_line(index);
    {% endfilter %}
    return fetched;
}

// The group whose turn it is stages what it has fetched. It then fetches its next round, or its first
// of the next step.
fn hand_over(work: Work, thread: u32, turn: u32, step_number: u32, fetched: ptr<function, Fetched>) {
    if turn % FETCH_GROUPS != fetch_group(thread) {
        return;
    }
    {% filter unroll("i", THREAD_LINES) %}
        let line = i * FETCH_THREADS + thread % FETCH_THREADS;
        if (i + 1u) * FETCH_THREADS <= ROUND_LINES || line < ROUND_LINES {
            {% filter unroll("word", 4) %}
                w_data[4u * line + word][0] = (*fetched)[i][word];
            {% endfilter %}
        }
    {% endfilter %}
    let wraps = turn + FETCH_GROUPS >= count_rounds(work);
    if !wraps || step_number + 1u < STEPS {
        let in_step = vec2(turn + FETCH_GROUPS, step_number);
        let next = select(in_step, vec2(turn % FETCH_GROUPS, step_number + 1u), STEPS > 1u && wraps);
        *fetched = fetch(work, thread, next.x, next.y);
    }
}

// Row `i` of those that the thread's team has in a round.
fn staged_row(work: Work, thread: u32, turn: u32, step_number: u32, i: u32) -> w_Block {
    let team = thread / LANES;
    let lead = (round_address(work, turn, step_number) + (i * TEAMS + team) * ROW_BYTES) % 16u;
    return w_block_at(16u * team * ROW_LINES + select(lead, 0u, WHOLE_LINES), 16u * i * TEAMS * ROW_LINES);
}
