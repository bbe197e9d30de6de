// Reading K or V as f32, four keys at a time.
//
// The operand's `reading` names the function that gives a quad:
//   scaled  Its elements, at an instruction each.
//   lean    The same at two instructions each, but with one register for a key's scale in place of two.
//   raw     Its raw floats. Where an element serves few rows, it is quicker to apply the scale to the
//           rows' weights. K is never read so: the bias of a zero would meet a query's largest channel,
//           and swamp the others before it was taken off.
//
// Given  $BLOCK_BYTES, $BLOCK_LEN

{% include "lib/slices.wgsl" %}
{% include "lib/raw.wgsl" %}
{% include "lib/attention/cache_rows.wgsl" %}
{% include "lib/attention/walk.wgsl" %}

const_assert $RAW_ODD == 1.0;

fn $four_rows(work: Work, tile: Tile, key: u32) -> vec4<u32> {
    var slots = tile.first_key + key + vec4(0u, 1u, 2u, 3u);
    if !is_direct(tile) {
        slots = four_slots(tile, opaque(key, tile.first_key));
    }
    return vec4(
        $row_address(work, slots.x),
        $row_address(work, slots.y),
        $row_address(work, slots.z),
        $row_address(work, slots.w),
    );
}

alias $Blocks = array<$Block, 4>;

// The blocks that hold a slice of four rows.
fn $four_blocks(rows: vec4<u32>, slice: u32) -> $Blocks {
    let offset = $slice_start(slice) / $BLOCK_LEN * $BLOCK_BYTES;
    var blocks: $Blocks;
    {% filter unroll("i", 4) %}
        blocks[i] = $block_in($block_at(rows[i], 0u), offset);
    {% endfilter %}
    return blocks;
}

// Their raw factors in the first column, and their offsets in the second. A cache's formats have one
// scale to a block.
fn $four_scales(blocks: $Blocks) -> mat2x4<f32> {
    var scales: mat2x4<f32>;
    {% filter unroll("i", 4) %}
        let scale = $raw_scale(blocks[i], Quad());
        scales[0][i] = scale.factor;
        scales[1][i] = scale.offset;
    {% endfilter %}
    return scales;
}

// For formats without an offset.
fn $lean(block: $Block, at: Quad) -> vec4<f32> {
    return fma($raw(block, at), vec4($RAW_UNIT), vec4(-$RAW_BIAS)) * $scale(block, at).factor;
}

// Quad number `n` of a slice, with a column for each key.
fn $four_quads(blocks: $Blocks, slice: u32, n: u32) -> mat4x4<f32> {
    let at = $slice_quad(slice, n);
    var quads: mat4x4<f32>;
    {% filter unroll("i", 4) %}
        quads[i] = {{ "$" ~ operand.reading }}(blocks[i], at);
    {% endfilter %}
    return quads;
}
