// Lets a step edit the tables, unless a step that was recorded after it has already begun.

@compute @workgroup_size(1)
fn main() {
    tables[EDITS] = select(select(OPEN, CLEARING, clears() != 0u), CLOSED, lead(tag()) == 0u);
}
