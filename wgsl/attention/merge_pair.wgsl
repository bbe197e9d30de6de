// The caller's two partials, each in buffers of its own.

fn partials() -> u32 {
    return 2u;
}

fn partial_lse_bits(partial: u32, row: u32) -> u32 {
    if partial == 0u {
        return first_lse[params.first.y + row];
    }
    return second_lse[params.second.y + row];
}

fn partial_quad(partial: u32, row: u32, column: u32) -> vec4<f32> {
    if partial == 0u {
        return first_out[params.first.x + row * QUADS + column];
    }
    return second_out[params.second.x + row * QUADS + column];
}
