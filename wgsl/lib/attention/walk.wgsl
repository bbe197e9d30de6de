// The walk over the keys, in tiles of TILE.
//
// Tiles are dealt to the splits in turn, so that all have a share of whatever part of the cache is
// visible. A workgroup scans BATCH of its tiles at once: it finds the keys that any of its rows
// sees (the live ones) and their slots in the cache. Tiles without a live key are skipped. In the
// others, a live key's bytes are read in place of each hidden key's, which may hold anything.
//
// Given  BATCH, HAS_MASK, MASK_PER_HEAD, PAGED, Q, ROWS, THREADS, TILE
// Needs  the binding pages

{% include "lib/attention/mask.wgsl" %}

const OCTETS = TILE / 8u;

// For each 8 keys of the batch: their first slot over 8, above a bit for each live one.
var<workgroup> octets: array<u32, {{ len.octets }}>;

// A Scan while the threads gather it.
struct Gathered {
    live: atomic<u32>,
    masked: atomic<u32>,
    filler: atomic<u32>,
}

var<workgroup> gathered: Gathered;
var<workgroup> found: vec3<u32>;

// The keys that any of the workgroup's rows may see by position, and those that all may.
struct Walk {
    some: vec2<u32>,
    every: vec2<u32>,
    first_tile: u32,
}

// What the scan of one batch found. Bit i of a set stands for the batch's tile i.
struct Scan {
    // Tiles with a live key.
    live: u32,
    // Tiles in which some row has a hidden key or a bias.
    masked: u32,
    // The slot of some live key, which is read in place of hidden ones.
    filler: u32,
}

// A tile of the current batch.
struct Tile {
    index: u32,
    first_key: u32,
    masked: bool,
    filler: u32,
}

fn plan_walk(work: Work) -> Walk {
    let first = visible_range(work, work.first_query);
    let last = visible_range(work, min(work.first_query + Q, params.queries.y) - 1u);
    var some = vec2(first.x, last.y);
    if !PAGED {
        some = clamp(some, params.slots.xx, params.slots.yy);
    }
    return Walk(some, vec2(last.x, first.y), some.x / TILE + work.split);
}

// The first key of the workgroup's tile number `number`.
fn tile_start(work: Work, walk: Walk, number: u32) -> u32 {
    return (walk.first_tile + number * work.splits) * TILE;
}

fn has_tile(work: Work, walk: Walk, number: u32) -> bool {
    return tile_start(work, walk, number) < walk.some.y;
}

// The first of the `remaining` tiles of the batch that starts at tile number `batch`.
fn next_tile(work: Work, walk: Walk, batch: u32, scan: Scan, remaining: u32) -> Tile {
    let index = firstTrailingBit(remaining);
    return Tile(index, tile_start(work, walk, batch + index), ((scan.masked >> index) & 1u) != 0u, scan.filler);
}

fn scan_batch(work: Work, walk: Walk, batch: u32, thread: u32) -> Scan {
    if thread == 0u {
        atomicStore(&gathered.live, 0u);
        atomicStore(&gathered.masked, 0u);
        atomicStore(&gathered.filler, 0u);
    }
    workgroupBarrier();
    for (var i = opaque(thread, batch); i < BATCH * OCTETS && has_tile(work, walk, batch + i / OCTETS); i += THREADS) {
        scan_octet(work, walk, i, tile_start(work, walk, batch + i / OCTETS) + 8u * (i % OCTETS));
    }
    workgroupBarrier();
    if thread == 0u {
        found = vec3(atomicLoad(&gathered.live), atomicLoad(&gathered.masked), atomicLoad(&gathered.filler));
    }
    let sets = workgroupUniformLoad(&found);
    return Scan(sets.x, sets.y, sets.z);
}

// What `scan_batch` last returned, read afresh. Unlike that, it does not count as uniform.
fn last_scan() -> Scan {
    return Scan(found.x, found.y, found.z);
}

fn scan_octet(work: Work, walk: Walk, index: u32, key: u32) {
    var live = range_bits(walk.some, key);
    var plain = range_bits(walk.every, key) == 0xffu;
    var slot = key;
    {% if PAGED %}
    let entry = work.sequence * params.pages_per_sequence + min(key / params.page_len, params.pages_per_sequence - 1u);
    // A page past the end of the pool, or in another piece of it, is hidden.
    let page = min(pages[params.pages_base + entry], ceil_div(params.slots.y, params.page_len));
    slot = page * params.page_len + key % params.page_len;
    live &= range_bits(params.slots, slot);
    {% endif %}
    if HAS_MASK {
        var seen = 0u;
        for (var r = 0u; r < select(Q, ROWS, MASK_PER_HEAD); r++) {
            let row = find_row(work, r);
            let pairs = vec4(mask_pairs(work, row, key), mask_pairs(work, row, key + 4u));
            var shown = range_bits(visible_range(work, row.query), key);
            if any(pairs != vec4(0u)) {
                shown &= shown_bits(pairs.xy) | (shown_bits(pairs.zw) << 4u);
                plain = false;
            }
            seen |= shown;
        }
        live &= seen;
    }
    octets[index] = (slot << 5u) | live;
    if live != 0u {
        atomicOr(&gathered.live, 1u << (index / OCTETS));
        atomicMax(&gathered.filler, slot + firstTrailingBit(live));
    }
    if live != 0xffu || !plain {
        atomicOr(&gathered.masked, 1u << (index / OCTETS));
    }
}

// A bit for each live key from the tile's key number `key` to the end of its octet.
fn live_bits(tile: Tile, key: u32) -> u32 {
    return (octets[tile.index * OCTETS + key / 8u] & 0xffu) >> (key % 8u);
}

// Whether the tile's slots are simply its keys, so that `key_slot` need not be asked.
fn is_direct(tile: Tile) -> bool {
    return !PAGED && !tile.masked;
}

// The slot to read for the tile's key number `key`.
fn key_slot(tile: Tile, key: u32) -> u32 {
    let slot = (octets[tile.index * OCTETS + key / 8u] >> 8u) * 8u + key % 8u;
    return select(tile.filler, slot, (live_bits(tile, key) & 1u) != 0u);
}

// The same for four keys from `key`, a multiple of 4. The filler is read afresh, to spare a register.
fn four_slots(tile: Tile, key: u32) -> vec4<u32> {
    let octet = octets[tile.index * OCTETS + key / 8u];
    let live = (vec4(octet >> (key % 8u)) & vec4(1u, 2u, 4u, 8u)) != vec4(0u);
    return select(vec4(last_scan().filler), (octet >> 8u) * 8u + key % 8u + vec4(0u, 1u, 2u, 3u), live);
}
