// A row of LEN elements, cut into the slices that single threads decode: SLICE_QUADS quads each.
//
// A slice of a plain format is a run of elements. A slice that is part of a group takes the same
// quads of both halves, since those share their bytes.
//
// Given  $LEN, $QUANTIZED, $SLICE_QUADS

{% include "lib/decoder.wgsl" %}

const $SLICES = $LEN / (4u * $SLICE_QUADS);
// Slices in a group of 32 elements, and quads of a slice in each half of a group.
const $PARTS = max(8u / $SLICE_QUADS, 1u);
const $RUN = clamp($SLICE_QUADS / 2u, 1u, 4u);

// The first element of the slice's first group.
fn $slice_start(slice: u32) -> u32 {
    return select(slice * 4u * $SLICE_QUADS, slice * $SLICE_QUADS / 8u * 32u, $QUANTIZED);
}

// Quad number `n` of the slice, within its group.
fn $slice_quad(slice: u32, n: u32) -> Quad {
    let part = slice % $PARTS;
    if !$QUANTIZED {
        return Quad(0u, n / 4u, n % 4u);
    }
    if $SLICE_QUADS == 1u {
        return Quad(0u, part / 4u, part % 4u);
    }
    return Quad(0u, n / $RUN % 2u, part * $RUN + n % $RUN);
}

// The number of that quad within the row.
fn $slice_column(slice: u32, n: u32) -> u32 {
    return $slice_start(slice) / 4u + n / 8u * 8u + quad_number($slice_quad(slice, n));
}
