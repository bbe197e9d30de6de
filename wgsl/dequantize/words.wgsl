// Converts rows of a plain format, of any length. A unit is an element. A thread owns one word of
// the output, and keeps any half of it that is not this dispatch's to write.

const WORD_UNITS = 4u / OUTPUT_BYTES;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let word = piece.output_skip / 4u + workgroup_index(id, grid) * THREADS + thread;
    var bits = 0u;
    var mask = 0u;
    for (var i = 0u; i < WORD_UNITS; i++) {
        // A half before the first unit wraps around.
        let unit = word * WORD_UNITS + i - piece.output_skip / OUTPUT_BYTES;
        let origin = origin_of(min(unit, piece.units - 1u));
        if origin.written && unit < piece.units {
            let element = output_bits(vec4(single_element(origin.row, origin.unit))).x;
            bits |= select(0u, element, origin.found) << (16u * i);
            mask |= (0xffffffffu >> (32u - 8u * OUTPUT_BYTES)) << (16u * i);
        }
    }
    if mask == 0xffffffffu {
        output[word] = bits;
    } else if mask != 0u {
        output[word] = (output[word] & ~mask) | bits;
    }
}
