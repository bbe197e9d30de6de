// Reading K or V for the vec kernel, four keys at a time.

fn $four_rows(work: Work, tile: Tile, key: u32) -> vec4<u32> {
    var slots = tile.first_key + key + vec4(0u, 1u, 2u, 3u);
    if !is_direct(tile) {
        let own = pinned(key, tile.first_key);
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
    let blocks = rows + $slice_offset(slice);
    let at = $slice_quad(slice, n);
    return mat4x4($floats(blocks.x, at), $floats(blocks.y, at), $floats(blocks.z, at), $floats(blocks.w, at));
}
