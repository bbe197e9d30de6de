// Reading and writing `memory.floats` by quads. It is the kernel's array of f32 in workgroup memory,
// which its phases use in turn.
//
// Needs  memory

fn read_floats(index: u32) -> vec4<f32> {
    return vec4(memory.floats[index], memory.floats[index + 1u], memory.floats[index + 2u], memory.floats[index + 3u]);
}

fn write_floats(index: u32, value: vec4<f32>) {
    for (var i = 0u; i < 4u; i++) {
        memory.floats[index + i] = value[i];
    }
}
