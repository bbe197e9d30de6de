// A codebook read where it is, which needs no preparation.

fn $entry(index: u32) -> $Entry {
    return $read_entry(index);
}
