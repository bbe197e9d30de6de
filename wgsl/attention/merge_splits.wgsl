// The partials of one attention call: those of each split, one after another in scratch memory.

fn partial_lse_bits(partial: u32, row: u32) -> u32 {
    return partial_lse[partial * params.rows + row];
}

fn partial_quad(partial: u32, row: u32, column: u32) -> vec4<f32> {
    return partial_out[(partial * params.rows + row) * QUADS + column];
}
