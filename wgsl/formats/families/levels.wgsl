// A codebook of 16 signed levels, given as the bytes of LEVELS.
//
// Given  $LEVELS

{% include "lib/format.wgsl" %}
{% include "lib/codebook.wgsl" %}

const $BIAS = 128.0;
alias $Entry = u32;

fn $read_entry(index: u32) -> $Entry {
    let pair = select($LEVELS.xy, $LEVELS.zw, index >= 8u);
    return byte_of(select(pair.x, pair.y, index % 8u >= 4u), index);
}

// The codes for the indices in the four bytes of `indices`, each below 16.
fn $lookup(indices: u32) -> u32 {
    let i = bytes_of(indices);
    let levels = $entry(i.x) + ($entry(i.y) << 8u) + ($entry(i.z) << 16u) + ($entry(i.w) << 24u);
    return levels ^ 0x80808080u;
}
