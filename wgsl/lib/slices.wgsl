// A row of LEN elements, cut into the slices that single threads decode: SLICE_QUADS quads each.
//
// A slice is a run of elements. In a format with NIBBLES, it takes the same quads of both halves of a
// group instead, since those share their bytes.
//
// Given  $LEN, $NIBBLES, $QUANTIZED, $SLICE_QUADS

{% include "lib/decoder.wgsl" %}

const $SLICES = $LEN / (4u * $SLICE_QUADS);
// Slices in a group of 32 elements.
const $PARTS = max(8u / $SLICE_QUADS, 1u);

// The first element of the slice's first group.
fn $slice_start(slice: u32) -> u32 {
    return select(slice * 4u * $SLICE_QUADS, slice * $SLICE_QUADS / 8u * 32u, $QUANTIZED);
}

// Quad number `n` of a slice that lies within one group.
fn $slice_quad(slice: u32, n: u32) -> Quad {
    let part = select(0u, slice % $PARTS, $QUANTIZED);
    if $NIBBLES && $SLICE_QUADS > 1u {
        return quad_at(0u, n % 2u, part * ($SLICE_QUADS / 2u) + n / 2u);
    }
    let first = part * $SLICE_QUADS;
    return quad_at(0u, first / 4u + n / 4u, select(first % 4u, 0u, $SLICE_QUADS >= 4u) + n % 4u);
}

// The number of that quad within the row.
fn $slice_column(slice: u32, n: u32) -> u32 {
    return $slice_start(slice) / 4u + quad_number($slice_quad(slice, n));
}
