// The contract between a format's file and the kernels, and what such a file can use.
//
// Every element is `factor * level + offset`, and elements come in quads of four.
//
// A quantized format provides
//   codes(block, at) -> u32     four bytes, lowest first; a byte less BIAS is the level
//   scale(block, at) -> Scale   the same for SCALE_QUADS quads: a group of 32 elements, or half of one
//   BIAS                        128, or else less, and then every code is below 128
//   LARGEST_LEVEL               a bound on the magnitude of a level
//   HAS_OFFSET                  false if every offset is zero
// A plain float format counts as blocks of 32 under a scale of 1, and provides
//   levels(block, at) -> vec4<f32>
// It reads its block with `word`, `u16`, `f16` and the like, wherever the bytes are.

{% include "lib/quad.wgsl" %}
{% include "lib/bits.wgsl" %}
{% if operand.source == "registers" %}
{% include "lib/sources/registers.wgsl" %}
{% else %}
{% include "lib/sources/spans.wgsl" %}
{% endif %}

fn $f16(block: $Block, offset: u32) -> f32 {
    return widen_f16($u16(block, offset)).x;
}

// Two-bit codes from a field in planes: each 32 bytes hold four groups, the first in the lowest bits.
fn $bit_pairs(block: $Block, field: u32, at: Quad) -> u32 {
    let word = $word(block, field, quad_number(at) + 8u * at.group_bits.z);
    return (word >> (2u * at.group_bits.x + 4u * at.group_bits.y)) & 0x03030303u;
}
