// The IQ2 lattices: vectors of eight magnitudes, two bits each, which stand for 8, 25 and 43.
//
//   value = d * (2s + 1) / 8 * magnitude, with its sign

{% include "formats/families/lattice.wgsl" %}
{% include "formats/families/signs.wgsl" %}

alias $Entry = vec2<u32>;

fn $expand(packed: u32) -> $Entry {
    let fields = vec2(spread_pairs(packed), spread_pairs(packed >> 8u));
    return 0x08080808u + 17u * fields + ((fields >> vec2(1u)) & vec2(0x01010101u));
}

fn $vector_codes(index: u32, negative: u32, at: Quad) -> u32 {
    let magnitudes = $entry(index);
    return $with_signs(select(magnitudes.x, magnitudes.y, at.index % 2u == 1u), negative);
}
