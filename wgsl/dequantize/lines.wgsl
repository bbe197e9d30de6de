// Dequantizes rows that are whole lines of 16 bytes in the output. A unit is a line: one run.
// Neighbouring threads store neighbouring lines, and each decodes DEPTH before it stores any, so
// that their loads overlap.

fn decode_quad(origin: Origin, quad: u32) -> vec4<u32> {
    let place = place_in_run(origin.row, origin.unit, 0u, quad);
    return output_bits(w_values(place.block, place.at));
}

fn decode_line(origin: Origin) -> vec4<u32> {
    let first = decode_quad(origin, 0u);
    if RUN_QUADS == 1u {
        return first;
    }
    let second = decode_quad(origin, 1u);
    return vec4(first.xz, second.xz) + (vec4(first.yw, second.yw) << vec4(16u));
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
    for (var i = 0u; i < DEPTH; i++) {
        let unit = first + i * THREADS;
        let origin = origin_of(min(unit, piece.units - 1u));
        lines[i] = select(vec4(0u), decode_line(origin), origin.found);
        written[i] = origin.written && unit < piece.units;
    }
    for (var i = 0u; i < DEPTH; i++) {
        if written[i] {
            output[piece.output_skip / 16u + first + i * THREADS] = lines[i];
        }
    }
}
