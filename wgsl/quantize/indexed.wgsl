// Each source row has an index, which counts from a row given when recording.

fn destination_row(row: u32) -> u32 {
    let index = indices[piece.indices_skip / 4u + row - piece.source_first];
    return first_row() + min(index, NOWHERE - first_row());
}
