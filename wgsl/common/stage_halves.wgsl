// Staging as scalars, the only thing that Metal loads a matrix from.

alias Staged = f16;
const PER_QUAD = 4u;

fn stage(position: u32, quad: vec4<f16>) {
    for (var i = 0u; i < 4u; i++) {
        memory.staged[4u * position + i] = quad[i];
    }
}

fn staged_quad(position: u32) -> vec4<f16> {
    let first = 4u * position;
    return vec4(memory.staged[first], memory.staged[first + 1u], memory.staged[first + 2u], memory.staged[first + 3u]);
}
