// The one function that a user's own shader needs.
//
// Given  $BLOCK_BYTES, $BLOCK_LEN

{% include "lib/decoder.wgsl" %}

// Elements `element` to `element + 3` of the blocks that start at byte `start` of `data`.
// `element` is a multiple of 4.
fn $decode4(start: u32, element: u32) -> vec4<f32> {
    let block = $block_at(start + element / $BLOCK_LEN * $BLOCK_BYTES, 0u);
    let quad = element % $BLOCK_LEN / 4u;
    return $values(block, quad_at(quad / 8u, quad / 4u % 2u, quad % 4u));
}
