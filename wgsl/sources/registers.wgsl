// Blocks fetched into registers well before they are decoded, which hides the wait for memory.
// Every position within them must be constant once loops are unrolled.

// Words as they lie in the buffer: nothing may depend on them until they are needed.
struct $Fetched {
    words: array<u32, $FETCH_WORDS + u32($ALIGNMENT < 4u)>,
    shift: u32,
}

// One of the blocks of a fetch, from its byte `start`.
struct $Block {
    fetched: $Fetched,
    start: u32,
}

fn $fetch(address: u32) -> $Fetched {
    var fetched: $Fetched;
    for (var i = 0u; i < $FETCH_WORDS + u32($ALIGNMENT < 4u); i++) {
        fetched.words[i] = $aligned(address, i);
    }
    fetched.shift = address % 4u;
    return fetched;
}

// Word number `index` of the field at the even byte `field`.
fn $word(block: $Block, field: u32, index: u32) -> u32 {
    var words = block.fetched.words;
    let start = block.start + field;
    let first = start / 4u + index;
    let shifted = $ALIGNMENT < 4u && block.fetched.shift != 0u;
    let last = $FETCH_WORDS + u32($ALIGNMENT < 4u) - 1u;
    let next = words[min(first + 1u, last)];
    let across = straddle(words[first], next, 2u, 2u);
    if start % 4u == 0u {
        return select(words[first], across, shifted);
    }
    return select(across, next, shifted);
}

// The 16 bits at the even byte `offset`.
fn $u16(block: $Block, offset: u32) -> u32 {
    return $word(block, offset, 0u) & 0xffffu;
}
