// Starts a step: gives each new token its position and its place, and lengthens its sequence.

fn change(thread: u32) {
    for (var sequence = thread; sequence < shape.sequences; sequence += THREADS) {
        let start = tables[shape.held + sequence];
        let takes_part = tables[shape.taking_part + sequence] != 0u;
        let first = sequence * tokens();
        for (var token = first; token < first + tokens(); token++) {
            let position = select(0u, start + token - first, takes_part);
            positions[token] = position;
            tables[token] = select(NOWHERE, find_place(sequence, position), takes_part);
        }
        tables[shape.held + sequence] = select(start, start + tokens(), takes_part);
        tables[shape.lengths + sequence] = select(0u, start + tokens(), takes_part);
    }
}

fn find_place(sequence: u32, position: u32) -> u32 {
    if shape.page_len == 0u {
        return sequence * shape.sequence_rows + position;
    }
    let page = tables[page_entry(sequence, position / shape.page_len)];
    return page * shape.page_len + position % shape.page_len;
}
