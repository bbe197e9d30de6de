// Blocks read where they lie. Several together, a span, may be better aligned than one.
//
// Given  $DENSE, $ROWS_ARE_WORDS

{% include "lib/sources/lines.wgsl" %}

// A block lies `start` bytes after `address`. The address is a multiple of ALIGNMENT, and the start
// should be constant: then neighbouring blocks share their loads.
struct $Block {
    address: u32,
    start: u32,
    // `address % 4`.
    phase: u32,
}

fn $block_at(address: u32, start: u32) -> $Block {
    return $Block(address, start, address % 4u);
}

// The block whose address is `offset` bytes into `row`. If all rows start on a word, the phase is
// the same for each of them, which spares a thread that takes several rows a register for each.
fn $block_in(row: $Block, offset: u32) -> $Block {
    return $Block(row.address + offset, row.start, select(row.address + offset, offset, $ROWS_ARE_WORDS) % 4u);
}

// The block as seen from `bytes` further on, a multiple of 16. The compiler then knows which words
// share a load, as it might not if `bytes` were part of an index.
fn $after(block: $Block, bytes: u32) -> $Block {
    return $Block(block.address + bytes, block.start, block.phase);
}

// Word number `index` of the field at byte `field`.
fn $word(block: $Block, field: u32, index: u32) -> u32 {
    return $load(block.address, block.phase, block.start + field, index);
}

// The 16 bits at the even byte `offset`.
fn $u16(block: $Block, offset: u32) -> u32 {
    return $load_u16(block.address, block.phase, block.start + offset);
}

// Byte number `index` of the field at the even byte `field`.
fn $u8(block: $Block, field: u32, index: u32) -> u32 {
    if $DENSE {
        return byte_of($u16(block, field + 2u * (index / 2u)), index % 2u);
    }
    return $load_u8(block.address, block.start + field + index);
}

// Byte number `index` of a word. A word that may straddle two costs two loads, which pay only if
// the thread uses its other bytes too.
fn $word_byte(block: $Block, field: u32, word: u32, index: u32) -> u32 {
    if $DENSE {
        return byte_of($word(block, field, word), index);
    }
    return $u8(block, field + 4u * word, index);
}
