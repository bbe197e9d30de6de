// Blocks read straight from the buffer, where several together are better aligned than one.

// A block lies `start` bytes after `address`. The address is a multiple of ALIGNMENT, and the start
// should be constant: then neighbouring blocks share their loads.
struct $Block {
    address: u32,
    start: u32,
}

// The block as seen from `bytes` further on, a multiple of 16. The compiler then knows which words
// share a load, as it might not if `bytes` were part of an index.
fn $after(block: $Block, bytes: u32) -> $Block {
    return $Block(block.address + bytes, block.start);
}

// Word number `index` of the field at byte `field`.
fn $word(block: $Block, field: u32, index: u32) -> u32 {
    return $load(block.address, block.start + field, index);
}

// The 16 bits at the even byte `offset`.
fn $u16(block: $Block, offset: u32) -> u32 {
    return $load_u16(block.address, block.start + offset);
}
