// Converts rows of a plain format to f32, f16 or bf16, where they are no multiple of 16 output bytes.
//
// A unit of work is an element. A thread owns one word of the output, and keeps any half of it that
// is not this dispatch's to write.
//
// Given  THREADS in a workgroup, OUTPUT_BYTES in an element, and GATHER, if `indices` chooses the rows
// From   src/ops/dequantize.rs

// The tensor as GGUF stores it.
@group(0) @binding(0) var<storage> w_data: array<{{ w.line }}>;
// For each output row, its row in the tensor.
{% if GATHER %}@group(0) @binding(1) var<storage> indices: array<u32>;{% endif %}
@group(0) @binding(2) var<storage, read_write> output: array<u32>;

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// workgroup_index.
{% include "lib/grid.wgsl" %}
// single_element: the format's decoder.
{% include "lib/runs.wgsl" %}
// origin_of: where a unit comes from. output_bits: rounding to the output's format.
{% include "kernels/dequantize/rows.wgsl" %}

const WORD_UNITS = 4u / OUTPUT_BYTES;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let word = params.output_skip / 4u + workgroup_index(id, grid) * THREADS + thread;
    var bits = 0u;
    var mask = 0u;
    for (var i = 0u; i < WORD_UNITS; i++) {
        // A half before the first unit wraps around.
        let unit = word * WORD_UNITS + i - params.output_skip / OUTPUT_BYTES;
        let origin = origin_of(min(unit, params.units - 1u));
        if origin.written && unit < params.units {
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
