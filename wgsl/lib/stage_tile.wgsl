// Decodes a tile of an operand, in any format, into f16 for cooperative matrices.
//
// A tile is TILE rows of LEN elements. Its rows go PITCH quads apart in `memory.staged`, from STAGE
// on. Each thread takes one slice in each of RUNS rounds, in three steps, so that other work can go
// on while the bytes are in flight:
//
//   fetch_slice(round, ...)     for the row and the slice that `item(thread, round)` names
//   receive()                   after which the next tile can be fetched
//   stage_tile(thread, gain)    which decodes and stores
//
// A slice is 8 elements of a plain format, or whole groups of 32. If that makes whole blocks, it is
// fetched into registers. Otherwise only its address is kept, and it is read as it is decoded.
// Quantized quads are staged in the order 0, 2, 1, 3, which `in_order` applies and undoes.
//
// Given  $BLOCK_BYTES, $BLOCK_LEN, $QUANTIZED, $RUNS, $SLICE_QUADS, PITCH, THREADS, TILE
// Needs  STAGE

{% include "lib/slices.wgsl" %}
{% include "lib/matrices.wgsl" %}

const $ITEMS = TILE * $SLICES;
// Neighbouring threads that take the same slice of neighbouring rows, and so write to different banks.
const $ROW_RUN = select(1u, 8u, $QUANTIZED);

// The row and the slice that a thread takes in a round.
fn $item(thread: u32, round: u32) -> vec2<u32> {
    // Spelt out for the usual case, in which rounds differ by a constant that the compiler can fold.
    const ROWS_A_ROUND = THREADS / $SLICES;
    const EVEN = THREADS % ($SLICES * $ROW_RUN) == 0u;
    let item = thread + select(round * THREADS, 0u, EVEN);
    return vec2(select(0u, round * ROWS_A_ROUND, EVEN) + item / ($SLICES * $ROW_RUN) * $ROW_RUN + item % $ROW_RUN, item / $ROW_RUN % $SLICES);
}

fn $has_item(thread: u32, round: u32) -> bool {
    return (round + 1u) * THREADS <= $ITEMS || thread + round * THREADS < $ITEMS;
}

// Swaps a quad's elements between their true order and the staged one.
fn $in_order(quad: vec4<f32>) -> vec4<f32> {
    return select(quad, quad.xzyw, $QUANTIZED);
}

{% if operand.source == "registers" %}
// Fetches the slice that starts at element `column` of the row at byte `first + row * stride`.
fn $fetch_slice(round: u32, first: u32, stride: u32, row: u32, column: u32) {
    $fetch(round, first, stride, row, column / $BLOCK_LEN * $BLOCK_BYTES);
}

// The block of the slice's group number `group`.
fn $slice_block(round: u32, group: u32) -> $Block {
    return $Block(round, group * $BLOCK_BYTES);
}

// The slice's group within that block.
fn $slice_group(round: u32) -> u32 {
    return 0u;
}
{% else %}
// Each slice's block address and group: those that were fetched, and those that are decoded.
var<private> $incoming: array<vec2<u32>, $RUNS>;
var<private> $fetched: array<vec2<u32>, $RUNS>;

fn $fetch_slice(round: u32, first: u32, stride: u32, row: u32, column: u32) {
    $incoming[round] = vec2(first + row * stride + column / $BLOCK_LEN * $BLOCK_BYTES, column % $BLOCK_LEN / 32u);
}

fn $receive() {
    $fetched = $incoming;
}

fn $slice_block(round: u32, group: u32) -> $Block {
    return $block_at($fetched[round].x, 0u);
}

fn $slice_group(round: u32) -> u32 {
    return $fetched[round].y;
}
{% endif %}

{% include "lib/stage_group.wgsl" %}

// Stages the values received, times `gain`. Returns a bound on their magnitude before the gain.
fn $stage_tile(thread: u32, gain: f32) -> f32 {
    return $stage_slices(thread, gain, false);
}

// Replaces what `stage_tile` staged by the residuals that its rounding to f16 left out.
fn $stage_residuals(thread: u32, gain: f32) {
    $stage_slices(thread, gain, true);
}

fn $stage_slices(thread: u32, gain: f32, residuals: bool) -> f32 {
    var bound = 0.0;
    {% filter unroll("round", operand.RUNS) %}
        if $has_item(thread, round) {
            let item = $item(thread, round);
            let start = STAGE + item.x * PITCH + item.y * $SLICE_QUADS;
            {% filter unroll("group", (operand.SLICE_QUADS + 7) // 8) %}
                let block = $slice_block(round, group);
                if residuals {
                    $stage_group_residuals(block, $slice_group(round), start + 8u * group, gain);
                } else {
                    bound = max(bound, $stage_group(block, $slice_group(round), start + 8u * group, gain));
                }
            {% endfilter %}
        }
    {% endfilter %}
    return bound;
}
