// A run's quads are numbered group by group. A segment is those that share a scale.

const QUADS = RUN_GROUPS * RUN_QUADS;
const SEGMENT_QUADS = min(RUN_QUADS, w_SCALE_QUADS);
const SEGMENTS = QUADS / SEGMENT_QUADS;

fn weights_quad(row: u32, run: u32, quad: u32) -> Place {
    return place_in_run(row, run, quad / RUN_QUADS, quad % RUN_QUADS);
}

// The matching quad of the vector that starts at element `first`.
fn input_quad(first: u32, run: u32, quad: u32) -> vec4<f32> {
    return x[first / 4u + quad_in_row(run, quad / RUN_QUADS, quad % RUN_QUADS)];
}
