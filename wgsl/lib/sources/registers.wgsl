// Blocks fetched into registers well before they are decoded, which hides the wait for memory.
//
// A thread holds RUNS runs of blocks, each starting at a multiple of RUN_ALIGNMENT. A run is loaded
// in whole lines, since a load costs the same whatever its width, and then shifted into place.
// Every position within a run must be constant, once loops are unrolled.
//
// Given  $ALIGNMENT, $LINE_WORDS, $RUNS, $RUN_ALIGNMENT, $RUN_BYTES, $RUN_WORDS
// Needs  the binding $data

// The lines as they lie in the buffer: nothing may depend on them until they are needed.
var<private> $incoming: array<u32, $RUNS * $RUN_WORDS>;
var<private> $incoming_addresses: array<u32, $RUNS>;
// The runs that are decoded, each from the word in which it starts.
var<private> $fetched: array<u32, $RUNS * $RUN_WORDS>;
var<private> $addresses: array<u32, $RUNS>;

// The block from byte `start` of run number `run`.
struct $Block {
    run: u32,
    start: u32,
}

// Fetches from the address `first + row * stride + offset`. Rows are multiples of ALIGNMENT.
fn $fetch(run: u32, first: u32, stride: u32, row: u32, offset: u32) {
    const LINE_BYTES = 4u * $LINE_WORDS;
    var address = first + row * stride + offset;
    var line = address / LINE_BYTES;
    if $ALIGNMENT >= LINE_BYTES {
        // Counting in lines saves an instruction a load.
        line = (first / LINE_BYTES + offset / LINE_BYTES) + row * (stride / LINE_BYTES);
        address = offset;
    }
    {% filter unroll("i", operand.RUN_WORDS // operand.LINE_WORDS) %}
        // A run that starts early in its first line may not reach the last.
        let reached = i * LINE_BYTES < $RUN_BYTES || address % LINE_BYTES + $RUN_BYTES > i * LINE_BYTES;
        let words = $data[line + select(max(i, 1u) - 1u, i, reached)];
        {% filter unroll("word", operand.LINE_WORDS) %}
            $incoming[run * $RUN_WORDS + i * $LINE_WORDS + word] = words[word];
        {% endfilter %}
    {% endfilter %}
    $incoming_addresses[run] = address;
}

// Whether a run's address has the bit `bytes`, as far as its line does not account for it.
fn $is_shifted(run: u32, bytes: u32) -> bool {
    return bytes >= $RUN_ALIGNMENT && bytes < 4u * $LINE_WORDS && ($addresses[run] & bytes) != 0u;
}

// Makes the fetched runs the ones that are decoded, so that the next can be fetched meanwhile.
fn $receive() {
    {% filter unroll("run", operand.RUNS) %}
        const first = run * $RUN_WORDS;
        const last = first + $RUN_WORDS - 1u;
        $addresses[run] = $incoming_addresses[run];
        let by_two = $is_shifted(run, 8u);
        let by_one = $is_shifted(run, 4u);
        {% filter unroll("i", operand.RUN_WORDS) %}
            $fetched[first + i] = select($incoming[first + i], $incoming[min(first + i + 2u, last)], by_two);
        {% endfilter %}
        {% filter unroll("i", operand.RUN_WORDS - 1) %}
            $fetched[first + i] = select($fetched[first + i], $fetched[first + i + 1u], by_one);
        {% endfilter %}
    {% endfilter %}
}

// Word number `index` of the field at the even byte `field`.
fn $word(block: $Block, field: u32, index: u32) -> u32 {
    let start = block.start + field;
    let word = start / 4u + index;
    let low = $fetched[block.run * $RUN_WORDS + word];
    let high = $fetched[block.run * $RUN_WORDS + min(word + 1u, $RUN_WORDS - 1u)];
    let across = (low >> 16u) | (high << 16u);
    let shifted = $is_shifted(block.run, 2u);
    return select(select(low, across, shifted), select(across, high, shifted), start % 4u != 0u);
}

// The 16 bits at the even byte `offset`.
fn $u16(block: $Block, offset: u32) -> u32 {
    return $word(block, offset, 0u) & 0xffffu;
}
