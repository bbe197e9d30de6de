// Q5_K: 256 elements in 176 bytes. See `families/k_affine.wgsl`.
//
//   0..16    scales
//   16..48   byte j, bit g: the fifth bit of element 32g + j
//   48..176  the low four bits

{% include "formats/families/k_affine.wgsl" %}

const $LARGEST_LEVEL = 31.0;

fn $codes(block: $Block, at: Quad) -> u32 {
    let fifth = ($word($after(block, 16u * at.half), 16u, at.index) >> at.group) & 0x01010101u;
    return $low_nibbles(block, 48u, at) | (fifth << 4u);
}
