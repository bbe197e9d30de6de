// Sets one word of the tables.

@compute @workgroup_size(1)
fn main() {
    if tables[EDITS] == CLOSED {
        return;
    }
    if word() < shape.pages {
        tables[word()] = value();
    } else {
        set_page(word() - shape.pages, value());
    }
}
