// Fields of a block, wherever its bytes are.

fn $f16(block: $Block, offset: u32) -> f32 {
    return widen_f16($u16(block, offset)).x;
}

// Two-bit codes from a field in planes: each 32 bytes hold four groups, the first in the lowest bits.
fn $bit_pairs(block: $Block, field: u32, at: Quad) -> u32 {
    let word = $word(block, field, 8u * (at.group / 4u) + quad_number(at));
    return (word >> (2u * (at.group % 4u))) & 0x03030303u;
}
