// Blocks fetched into registers well before they are decoded, which hides the wait for memory.
// A thread holds RUNS runs. Every position in them must be constant.

// If runs may start in the middle of a word, each one's last word is its address.
const $LOOSE = $ALIGNMENT < 4u;

// Words as they lie in the buffer: nothing may depend on them until they are needed.
var<private> $incoming: array<u32, $RUNS * $RUN_WORDS>;
var<private> $fetched: array<u32, $RUNS * $RUN_WORDS>;

// The block from byte `start` of run number `run`.
struct $Block {
    run: u32,
    start: u32,
}

fn $fetch(run: u32, address: u32) {
    {% filter unroll("i", $RUN_LOADS) %}
        $incoming[run * $RUN_WORDS + i] = $aligned(address, i);
    {% endfilter %}
    if $LOOSE {
        $incoming[(run + 1u) * $RUN_WORDS - 1u] = address;
    }
}

// Makes the fetched runs the ones that are decoded, so that the next can be fetched meanwhile.
fn $receive() {
    {% filter unroll("i", $RUNS * $RUN_WORDS) %}
        $fetched[i] = $incoming[i];
    {% endfilter %}
}

// Word number `index` of the field at the even byte `field`.
fn $word(block: $Block, field: u32, index: u32) -> u32 {
    let start = block.start + field;
    let last = (block.run + 1u) * $RUN_WORDS - 1u;
    let first = block.run * $RUN_WORDS + start / 4u + index;
    let low = $fetched[first];
    let high = $fetched[min(first + 1u, last)];
    let shifted = $LOOSE && ($fetched[last] & 2u) != 0u;
    let across = (low >> 16u) | (high << 16u);
    return select(select(low, across, shifted), select(across, high, shifted), start % 4u != 0u);
}

// The 16 bits at the even byte `offset`.
fn $u16(block: $Block, offset: u32) -> u32 {
    return $word(block, offset, 0u) & 0xffffu;
}
