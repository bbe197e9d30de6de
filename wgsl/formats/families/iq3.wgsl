// The IQ3 lattices: vectors of four magnitudes, three bits each. An index covers one quad.

{% include "formats/families/lattice.wgsl" %}
{% include "formats/families/signs.wgsl" %}

alias $Entry = u32;

// A vector's four fields, a byte each.
fn $fields(packed: u32) -> u32 {
    let pairs = (packed | (packed << 10u)) & 0x003f003fu;
    return (pairs | (pairs << 5u)) & 0x07070707u;
}

// The low byte of the quad's index. Both formats keep these from byte 2.
fn $index_byte(block: $Block, at: Quad) -> u32 {
    return $word_byte(block, 2u, 2u * at.group + at.half, at.index);
}
