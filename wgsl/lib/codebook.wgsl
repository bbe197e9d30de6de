// Looking up `entry(index)` in a codebook of ENTRIES entries, after `prepare` and a barrier.
//
// Given  $ENTRIES
// Needs  $Entry, $read_entry

{% if operand.lookup == "staged" %}
// Expanded into workgroup memory, for kernels that look each entry up many times.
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
{% elif operand.lookup == "shuffled" %}
// An entry to a lane. A shuffle needs no address, which spares an instruction. The subgroup's first
// ENTRIES lanes must take part in every lookup.
var<private> $own_entry: $Entry;

fn $prepare(thread: u32, threads: u32) {
    $own_entry = $read_entry(thread % $ENTRIES);
}

fn $entry(index: u32) -> $Entry {
    return subgroupShuffle($own_entry, index);
}
{% else %}
// Read where it is, and expanded at each use.
fn $prepare(thread: u32, threads: u32) {}

fn $entry(index: u32) -> $Entry {
    return $read_entry(index);
}
{% endif %}
