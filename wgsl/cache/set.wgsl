// Sets one word of the tables.

fn change(thread: u32) {
    if thread == 0u {
        tables[word()] = value();
    }
}
