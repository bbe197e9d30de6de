// Q5_K: 256 elements in 176 bytes. See `families/k_affine.wgsl`.
//
//   0..16    scales
//   16..48   byte j, bit g: the fifth bit of element 32g + j
//   48..176  the low four bits

fn $codes(block: $Block, at: Quad) -> u32 {
    let fifth = ($word($after(block, 16u * at.half), 16u, at.index) >> at.group) & 0x01010101u;
    return $low_nibbles(block, 48u, at) | (fifth << 4u);
}
