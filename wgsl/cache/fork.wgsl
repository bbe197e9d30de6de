// Gives one sequence the page table of another.

fn change(thread: u32) {
    for (var i = thread; i < shape.pages_per_sequence; i += THREADS) {
        tables[page_entry(child(), i)] = tables[page_entry(parent(), i)];
    }
}
