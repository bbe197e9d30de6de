// A codebook that fits a subgroup, an entry to a lane. A shuffle needs no address, which spares an
// instruction. The subgroup's first ENTRIES lanes must take part in every lookup.

var<private> $own_entry: $Entry;

fn $prepare(thread: u32, threads: u32) {
    $own_entry = $read_entry(thread % $ENTRIES);
}

fn $entry(index: u32) -> $Entry {
    return subgroupShuffle($own_entry, index);
}
