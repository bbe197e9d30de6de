// Decodes a tensor in any format, or rows gathered from it, to f32, f16 or bf16.
//
// A unit of work is 16 bytes of the output. Neighbouring threads store neighbouring units, and each
// decodes several before it stores any, so that their loads overlap.
//
// Given  THREADS in a workgroup, and DEPTH, the units that each takes
//        RUN_QUADS, the quads in a unit: 1 for f32, or else 2
//        GATHER, if `indices` chooses the rows
//        PACKS, if the output is f16 and the device's own conversion is known to be right
//        w_STAGED, if the format's codebook goes into workgroup memory
//        w, the tensor as an operand, whose `line` is the type of one load
//        unroll, which repeats its body (src/shader/templates.rs)
// From   src/ops/dequantize.rs, src/ops/runs.rs for RUN_QUADS, and src/shader/operand.rs for w

// The tensor as GGUF stores it, and the codebook of an IQ1, IQ2 or IQ3 format.
@group(0) @binding(0) var<storage> w_data: array<{{ w.line }}>;
{% if w.HAS_LATTICE %}@group(0) @binding(1) var<storage> w_lattice: array<u32>;{% endif %}
// For each output row, its row in the tensor.
{% if GATHER %}@group(0) @binding(2) var<storage> indices: array<u32>;{% endif %}
@group(0) @binding(3) var<storage, read_write> output: array<vec4<u32>>;

// params, and any numbers recorded with a dispatch: immediates, or else bindings from 16 on.
{% include "lib/params.wgsl" %}
// workgroup_index.
{% include "lib/grid.wgsl" %}
// place_in_run. By way of lib/decoder.wgsl, w_prepare and w_values: the format's decoder.
{% include "lib/runs.wgsl" %}
// Origin, origin_of: where a unit comes from. output_bits: rounding to the output's format.
{% include "kernels/dequantize/rows.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    if w_STAGED {
        w_prepare(thread, THREADS);
        workgroupBarrier();
    }
    let first = workgroup_index(id, grid) * DEPTH * THREADS + thread;
    var lines: array<vec4<u32>, DEPTH>;
    var written: array<bool, DEPTH>;
    {% filter unroll("i", DEPTH) %}
        let unit = first + i * THREADS;
        let origin = origin_of(min(unit, params.units - 1u));
        lines[i] = select(vec4(0u), decode_line(origin), origin.found);
        written[i] = origin.written && unit < params.units;
    {% endfilter %}
    {% filter unroll("i", DEPTH) %}
        if written[i] {
            output[params.output_skip / 16u + first + i * THREADS] = lines[i];
        }
    {% endfilter %}
}

fn decode_quad(origin: Origin, quad: u32) -> vec4<f32> {
    let place = place_in_run(origin.row, origin.unit, 0u, quad);
    return w_values(place.block, place.at);
}

fn pack_quad(values: vec4<f32>) -> vec2<u32> {
    if PACKS {
        return vec2(pack2x16float(values.xy), pack2x16float(values.zw));
    }
    let halves = output_bits(values);
    return halves.xz | (halves.yw << vec2(16u));
}

fn decode_line(origin: Origin) -> vec4<u32> {
    if RUN_QUADS == 1u {
        return output_bits(decode_quad(origin, 0u));
    }
    return vec4(pack_quad(decode_quad(origin, 0u)), pack_quad(decode_quad(origin, 1u)));
}
