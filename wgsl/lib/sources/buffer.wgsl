// Blocks read straight from the buffer. A block is its byte address, a multiple of ALIGNMENT.

{% include "lib/sources/lines.wgsl" %}

alias $Block = u32;

// Word number `index` of the field at byte `field`.
fn $word(block: $Block, field: u32, index: u32) -> u32 {
    return $load(block, field, index);
}

// The 16 bits at the even byte `offset`.
fn $u16(block: $Block, offset: u32) -> u32 {
    return $load_u16(block, offset);
}
