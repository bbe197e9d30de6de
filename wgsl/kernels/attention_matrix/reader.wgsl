// Fetching a tile of K or V, which `stage_tile` then decodes.
//
// Given  $RUNS, TILE

{% include "lib/stage_tile.wgsl" %}
{% include "lib/attention/cache_rows.wgsl" %}
{% include "lib/attention/walk.wgsl" %}

// The slot of the cache that the thread reads in each round.
alias $Slots = array<u32, $RUNS>;

fn $direct_slots(tile: Tile, thread: u32) -> $Slots {
    var slots: $Slots;
    {% filter unroll("round", operand.RUNS) %}
        slots[round] = tile.first_key + $item(thread, round).x;
    {% endfilter %}
    return slots;
}

// Those of the tile from `first_key`, which may lie partly or wholly outside the binding.
fn $clamped_slots(first_key: u32, thread: u32) -> $Slots {
    var slots: $Slots;
    {% filter unroll("round", operand.RUNS) %}
        slots[round] = clamp(first_key + $item(thread, round).x, params.slots.x, params.slots.y - 1u);
    {% endfilter %}
    return slots;
}

fn $scanned_slots(tile: Tile, thread: u32) -> $Slots {
    var slots: $Slots;
    {% filter unroll("round", operand.RUNS) %}
        slots[round] = key_slot(tile, min($item(thread, round).x, TILE - 1u));
    {% endfilter %}
    return slots;
}

fn $fetch_tile(work: Work, slots: $Slots, thread: u32) {
    {% filter unroll("round", operand.RUNS) %}
        if $has_item(thread, round) {
            let column = $slice_start($item(thread, round).y);
            $fetch_slice(round, $row_address(work, params.slots.x), $row_stride(), slots[round] - params.slots.x, column);
        }
    {% endfilter %}
}
