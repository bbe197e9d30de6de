// TQ1_0: 256 elements in 54 bytes. A byte is a base-3 fraction of 256, and each digit is a code.
//
//   0..32   byte j, digit p: element 32p + j
//   32..48  byte j, digit p: element 160 + 16p + j
//   48..52  byte j, digit p: element 240 + 4p + j, for four digits
//   52..54  d, f16
//
//   value = d * (code - 1)

{% include "lib/format.wgsl" %}

const $BIAS = 1.0;
const $LARGEST_LEVEL = 1.0;
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $codes(block: $Block, at: Quad) -> u32 {
    let half_group = 2u * at.group + at.half;
    let first_run = vec2(quad_number(at), at.group);
    let later_runs = select(vec2(8u + at.index, half_group - 10u), vec2(12u, at.index), half_group == 15u);
    let place = select(later_runs, first_run, at.group < 5u);
    let bytes = $word(block, 0u, place.x);
    // Multiplying by 3^p drops p digits, and by 3 once more carries the next into a byte of its own.
    let power = select(81u, byte_of(0x1b090301u, place.y), place.y < 4u);
    let pairs = vec2(bytes, bytes >> 8u) & vec2(0x00ff00ffu);
    let digits = (((pairs * power) & vec2(0x00ff00ffu)) * 3u) & vec2(0x03000300u);
    return (digits.x >> 8u) | digits.y;
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale($f16(block, 52u), 0.0);
}
