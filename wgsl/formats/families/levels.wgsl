// A codebook of 16 signed levels, given as the bytes of LEVELS. The format gives a quad's four
// `indices`, a byte each.
//
// Given  $LEVELS
// Needs  $indices

{% include "lib/format.wgsl" %}
{% include "lib/codebook.wgsl" %}

fn $level_byte(index: u32) -> u32 {
    let pair = select($LEVELS.xy, $LEVELS.zw, index >= 8u);
    return byte_of(select(pair.x, pair.y, index % 8u >= 4u), index);
}

{% if operand.HAS_CODES %}
const $BIAS = 128.0;
alias $Entry = u32;

fn $read_entry(index: u32) -> $Entry {
    return $level_byte(index);
}

fn $codes(block: $Block, at: Quad) -> u32 {
    let i = bytes_of($indices(block, at));
    let levels = $entry(i.x) + ($entry(i.y) << 8u) + ($entry(i.z) << 16u) + ($entry(i.w) << 24u);
    return levels ^ 0x80808080u;
}
{% else %}
// A kernel that multiplies floats need not have the levels packed into codes first.
alias $Entry = f32;

fn $read_entry(index: u32) -> $Entry {
    return f32($level_byte(index) ^ 128u) - 128.0;
}

fn $levels(block: $Block, at: Quad) -> vec4<f32> {
    let i = bytes_of($indices(block, at));
    return vec4($entry(i.x), $entry(i.y), $entry(i.z), $entry(i.w));
}
{% endif %}
