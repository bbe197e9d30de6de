// Source rows go to consecutive rows, from one given when recording.

fn destination_row(row: u32) -> u32 {
    return first_row() + row;
}
