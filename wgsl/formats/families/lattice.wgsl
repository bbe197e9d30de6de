// A lattice of ENTRIES vectors, packed in 16 bits each in `lattice`. The format says what an
// `Entry` is, and how to `expand` one.
//
// Needs  $Entry, $expand, the binding $lattice

{% include "lib/format.wgsl" %}
{% include "lib/codebook.wgsl" %}

fn $read_entry(index: u32) -> $Entry {
    return $expand(bit_field($lattice[index / 2u], 16u * (index % 2u), 16u));
}
