// Q4_K: 256 elements in 144 bytes. See `families/k_affine.wgsl`.
//
//   0..16    scales
//   16..144  codes

{% include "formats/families/k_affine.wgsl" %}

const $LARGEST_LEVEL = 15.0;

fn $codes(block: $Block, at: Quad) -> u32 {
    return $low_nibbles(block, 16u, at);
}
