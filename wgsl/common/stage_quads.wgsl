// Staging as vectors, which makes stores wide.

alias Staged = vec4<f16>;
const PER_QUAD = 1u;

fn stage(position: u32, quad: vec4<f16>) {
    memory.staged[position] = quad;
}

fn staged_quad(position: u32) -> vec4<f16> {
    return memory.staged[position];
}
