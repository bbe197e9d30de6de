// A codebook expanded into workgroup memory, for kernels that look each entry up many times.

var<workgroup> $table: array<$Entry, $ENTRIES>;

fn $prepare(thread: u32, threads: u32) {
    for (var first = 0u; first < $ENTRIES; first += threads) {
        if $ENTRIES % threads == 0u || first + thread < $ENTRIES {
            $table[first + thread] = $read_entry(first + thread);
        }
    }
}

fn $entry(index: u32) -> $Entry {
    return $table[index];
}
