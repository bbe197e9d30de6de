// A row of LEN elements, cut into the slices that single threads decode: SLICE_QUADS quads each.
//
// A slice of a plain format is a run of elements. A slice that is part of a block takes the same
// quads of both halves, since those share their bytes.

const $SLICES = $LEN / (4u * $SLICE_QUADS);
const $CODED = $BLOCK_LEN > 1u;
// Slices in a block, and quads of a slice in each half of a block.
const $PARTS = max(8u / $SLICE_QUADS, 1u);
const $RUN = clamp($SLICE_QUADS / 2u, 1u, 4u);

// The first element of the slice's first block.
fn $slice_start(slice: u32) -> u32 {
    return select(slice * 4u * $SLICE_QUADS, slice * $SLICE_QUADS / 8u * 32u, $CODED);
}

// Bytes from the row's start to the slice's first block.
fn $slice_offset(slice: u32) -> u32 {
    return $slice_start(slice) / $BLOCK_LEN * $BLOCK_BYTES;
}

// Quad number `n` of the slice, within its block.
fn $slice_quad(slice: u32, n: u32) -> Quad {
    let part = slice % $PARTS;
    if !$CODED {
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

// Masking changes nothing here, but shows the compiler that rows are aligned.
fn $row_stride() -> u32 {
    return params.$layout.row & ~($ALIGNMENT - 1u);
}

fn $row_address(work: Work, slot: u32) -> u32 {
    let first = address(params.$layout, 0u, work.kv_head, work.sequence) & ~($ALIGNMENT - 1u);
    return first + slot * $row_stride();
}
