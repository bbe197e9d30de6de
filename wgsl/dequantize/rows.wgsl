// Which source row an output row comes from, and how its values are stored.

// A dispatch sees some rows of the source and some of the output. Each `skip` is the bytes from the
// start of a binding to the first of them.
struct Piece {
    // The output's size, and that of one of its rows, in the kernel's units.
    units: u32,
    row_units: u32,
    output_skip: u32,
    indices_skip: u32,
    source_skip: u32,
    source_first: u32,
    source_rows: u32,
    row_bytes: u32,
    tensor_rows: u32,
}

struct Origin {
    // The source row, and the unit's position in it.
    row: w_Block,
    unit: u32,
    // Whether the source row is in this piece.
    found: bool,
    // Whether this dispatch writes the unit. The first piece writes the zeros of a bad index.
    written: bool,
}

fn origin_of(unit: u32) -> Origin {
    if !GATHER {
        // The rows lie back to back on both sides, so they count as one.
        return Origin(w_Block(piece.source_skip, 0u), unit, true, true);
    }
    let row = unit / piece.row_units;
    let index = indices[piece.indices_skip / 4u + row];
    let found = index - piece.source_first < piece.source_rows;
    let address = piece.source_skip + select(0u, index - piece.source_first, found) * piece.row_bytes;
    let stray = index >= piece.tensor_rows && piece.source_first == 0u;
    return Origin(w_Block(address, 0u), unit - row * piece.row_units, found, found || stray);
}

// The bits of four values in the output's format, a word each.
fn output_bits(values: vec4<f32>) -> vec4<u32> {
    if OUTPUT_BYTES == 4u {
        return bitcast<vec4<u32>>(values);
    }
    return select(narrow_f16(values, true), narrow_bf16(values), BF16);
}
