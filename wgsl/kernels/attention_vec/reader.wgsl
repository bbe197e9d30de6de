// Reading K or V as f32, four keys at a time.
//
// Given  $BLOCK_BYTES, $BLOCK_LEN, KEEPS_F16_SUBNORMALS

{% include "lib/slices.wgsl" %}
{% include "lib/attention/cache_rows.wgsl" %}
{% include "lib/attention/walk.wgsl" %}

{% if operand.QUANTIZED %}
// Converting an integer is slow, so each code is read as an f16: the subnormal `code * 2^-24`, or,
// where subnormals are lost, `1024 + code`. One multiply-add undoes that, and scales.
fn $floats(block: $Block, at: Quad) -> vec4<f32> {
    const EXPONENT = select(0x64006400u, 0u, KEEPS_F16_SUBNORMALS);
    const UNIT = select(1.0, 0x1p24f, KEEPS_F16_SUBNORMALS);
    const BIAS = $BIAS + select(1024.0, 0.0, KEEPS_F16_SUBNORMALS);
    let codes = $codes(block, at);
    let even = unpack2x16float((codes & 0x00ff00ffu) | EXPONENT);
    let odd = unpack2x16float(((codes >> 8u) & 0x00ff00ffu) | EXPONENT);
    let scale = $scale(block, at);
    return fma(vec4(even, odd).xzyw, vec4(scale.factor * UNIT), vec4(scale.offset - BIAS * scale.factor));
}
{% else %}
fn $floats(block: $Block, at: Quad) -> vec4<f32> {
    return $levels(block, at);
}
{% endif %}

fn $four_rows(work: Work, tile: Tile, key: u32) -> vec4<u32> {
    var slots = tile.first_key + key + vec4(0u, 1u, 2u, 3u);
    if !is_direct(tile) {
        let own = opaque(key, tile.first_key);
        slots = vec4(key_slot(tile, own), key_slot(tile, own + 1u), key_slot(tile, own + 2u), key_slot(tile, own + 3u));
    }
    return vec4(
        $row_address(work, slots.x),
        $row_address(work, slots.y),
        $row_address(work, slots.z),
        $row_address(work, slots.w),
    );
}

// Quad number `n` of a slice, with a column for each key.
fn $four_quads(rows: vec4<u32>, slice: u32, n: u32) -> mat4x4<f32> {
    let blocks = rows + $slice_start(slice) / $BLOCK_LEN * $BLOCK_BYTES;
    let at = $slice_quad(slice, n);
    return mat4x4($floats(blocks.x, at), $floats(blocks.y, at), $floats(blocks.z, at), $floats(blocks.w, at));
}
