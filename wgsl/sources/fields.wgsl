// Fields of a block, wherever its bytes are.

fn $f16(block: $Block, offset: u32) -> f32 {
    return widen_f16($u16(block, offset)).x;
}
