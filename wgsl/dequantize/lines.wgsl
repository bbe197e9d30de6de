// Dequantizes rows that are whole lines of 16 bytes in the output. A unit is a line: one run.
// Neighbouring threads store neighbouring lines, and each decodes DEPTH before it stores any, so
// that their loads overlap.

fn decode_quad(origin: Origin, quad: u32) -> vec4<f32> {
    let place = place_in_run(origin.row, origin.unit, 0u, quad);
    return w_values(place.block, place.at);
}

// PACKS is set where the output is f16 and the device's own conversion is known to be right.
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
        let origin = origin_of(min(unit, piece.units - 1u));
        lines[i] = select(vec4(0u), decode_line(origin), origin.found);
        written[i] = origin.written && unit < piece.units;
    {% endfilter %}
    {% filter unroll("i", DEPTH) %}
        if written[i] {
            output[piece.output_skip / 16u + first + i * THREADS] = lines[i];
        }
    {% endfilter %}
}
