// Reading `data`, an array of lines of 1, 2 or 4 words, at byte addresses.
//
// Given  $ALIGNMENT, $LINE_WORDS
// Needs  the binding $data

{% include "lib/bits.wgsl" %}

// Word number `index` after byte `address + offset`. `address` is a multiple of ALIGNMENT, and `phase`
// is `address % 4`. `offset` should be constant: then reads of neighbouring words share their loads.
fn $load(address: u32, phase: u32, offset: u32, index: u32) -> u32 {
    if $ALIGNMENT >= 4u {
        let word = offset / 4u + index;
        let low = $aligned(address, word);
        if offset % 4u == 0u {
            return low;
        }
        return straddle(low, $aligned(address, word + 1u), offset % 4u, 2u - offset % 2u);
    }
    if $ALIGNMENT == 2u && offset % 2u == 0u {
        let low = $aligned(address, offset / 4u + index);
        let high = $aligned(address, offset / 4u + index + 1u);
        let across = straddle(low, high, 2u, 2u);
        let mid_word = phase != 0u;
        return select(select(across, high, mid_word), select(low, across, mid_word), offset % 4u == 0u);
    }
    let start = address + offset;
    return straddle($aligned(start, index), $aligned(start, index + 1u), start % 4u, 1u);
}

// The 16 bits at byte `address + offset`. Where that is odd, only the low 8 are right.
fn $load_u16(address: u32, phase: u32, offset: u32) -> u32 {
    if $ALIGNMENT >= 4u {
        return bit_field($aligned(address, offset / 4u), 8u * (offset % 4u), 16u);
    }
    let start = phase % 4u + offset % 4u;
    return bit_field($aligned(address, offset / 4u + start / 4u), 8u * (start % 4u), 16u);
}

// The byte at `address + offset`, for an offset that need not be constant.
fn $load_u8(address: u32, offset: u32) -> u32 {
    if $ALIGNMENT >= 4u {
        return bit_field($aligned(address, offset / 4u), 8u * (offset % 4u), 8u);
    }
    let start = address + offset;
    return bit_field($aligned(start, 0u), 8u * (start % 4u), 8u);
}

// Word number `index` from the one that holds `address`.
fn $aligned(address: u32, index: u32) -> u32 {
    var line = address / (4u * $LINE_WORDS) + index / $LINE_WORDS;
    if $ALIGNMENT < 4u {
        // No address reaches the bound. It keeps the compiler from rounding each sum down afresh.
        line = min(address / 4u, 0x1fffffffu) + index;
    }
    {% if operand.CLAMPED %}
    // A word that is loaded but not used may lie past the end.
    line = min(line, arrayLength(&$data) - 1u);
    {% endif %}
    // Indexing the buffer down to the word would load each word by itself.
    let words = $data[line];
    return words[index % $LINE_WORDS];
}
