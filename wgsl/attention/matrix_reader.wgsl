// Staging a tile of K or V as f16, in two steps, so that other work can go on between them.

const $ITEMS = TILE * $SLICES;
// Neighbouring threads that take the same slice of neighbouring keys, and so write to different banks.
const $KEY_RUN = select(1u, 8u, $CODED);

// The key and the slice that a thread takes in a round.
fn $item(thread: u32, round: u32) -> vec2<u32> {
    // Spelt out for the usual case, in which rounds differ by a constant that the compiler can fold.
    const KEYS_A_ROUND = THREADS / $SLICES;
    const EVEN = THREADS % ($SLICES * $KEY_RUN) == 0u;
    let item = thread + select(round * THREADS, 0u, EVEN);
    return vec2(select(0u, round * KEYS_A_ROUND, EVEN) + item / ($SLICES * $KEY_RUN) * $KEY_RUN + item % $KEY_RUN, item / $KEY_RUN % $SLICES);
}

fn $has_item(thread: u32, round: u32) -> bool {
    return (round + 1u) * THREADS <= $ITEMS || thread + round * THREADS < $ITEMS;
}

// Swaps a quad's elements between their true order and the staged one.
fn $in_order(quad: vec4<f32>) -> vec4<f32> {
    return select(quad, quad.xzyw, $CODED);
}

// The slot of the cache that the thread reads in each round.
alias $Slots = array<u32, $RUNS>;

fn $direct_slots(tile: Tile, thread: u32) -> $Slots {
    var slots: $Slots;
    {% filter unroll("round", $RUNS) %}
        slots[round] = tile.first_key + $item(thread, round).x;
    {% endfilter %}
    return slots;
}

fn $surveyed_slots(tile: Tile, thread: u32) -> $Slots {
    var slots: $Slots;
    {% filter unroll("round", $RUNS) %}
        slots[round] = key_slot(tile, min($item(thread, round).x, TILE - 1u));
    {% endfilter %}
    return slots;
}

fn $fetch_tile(work: Work, slots: $Slots, thread: u32) {
    {% filter unroll("round", $RUNS) %}
        if $has_item(thread, round) {
            let offset = $slice_offset($item(thread, round).y);
            $fetch(round, $row_address(work, params.slots.x), $row_stride(), slots[round] - params.slots.x, offset);
        }
    {% endfilter %}
}

// Stages the values received, times `gain`. Returns a bound on their magnitude before the gain.
fn $stage_tile(thread: u32, gain: f32) -> f32 {
    var bound = 0.0;
    {% filter unroll("round", $RUNS) %}
        if $has_item(thread, round) {
            let item = $item(thread, round);
            let start = STAGE + item.x * PITCH + item.y * $SLICE_QUADS;
            {% filter unroll("number", ($SLICE_QUADS + 7) // 8) %}
                let block = $Block(round, number * $BLOCK_BYTES);
                let scale = $scale(block, Quad());
                bound = max(bound, $bound(block, scale));
                let factors = vec2<f16>(vec2(scale.factor * CODE_UNIT, scale.offset) * gain);
                // Drivers unroll a loop this short, and compile it sooner than eight copies.
                for (var n = 0u; n < min($SLICE_QUADS, 8u); n++) {
                    stage(start + 8u * number + n, $halves(block, Quad(0u, n / 4u, n % 4u), factors));
                }
            {% endfilter %}
        }
    {% endfilter %}
    return bound;
}

{% if $QUANTIZED %}
// Replaces what `stage_tile` staged by what its rounding to f16 left out.
fn $stage_residuals(thread: u32, gain: f32) {
    {% filter unroll("round", $RUNS) %}
        if $has_item(thread, round) {
            let item = $item(thread, round);
            let start = STAGE + item.x * PITCH + item.y * $SLICE_QUADS;
            {% filter unroll("number", ($SLICE_QUADS + 7) // 8) %}
                let block = $Block(round, number * $BLOCK_BYTES);
                let scale = $scale(block, Quad());
                for (var n = 0u; n < min($SLICE_QUADS, 8u); n++) {
                    let levels = vec4<f32>(code_halves($codes(block, Quad(0u, n / 4u, n % 4u)), $BIAS));
                    let position = start + 8u * number + n;
                    var residuals = levels * (scale.factor * CODE_UNIT * gain) - vec4<f32>(staged_quad(position));
                    if $HAS_OFFSET {
                        residuals += scale.offset * gain;
                    }
                    stage(position, vec4<f16>(residuals));
                }
            {% endfilter %}
        }
    {% endfilter %}
}
{% endif %}
