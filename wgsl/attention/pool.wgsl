// Reading and writing `memory.pool`, an array of f32 in workgroup memory, by quads.

fn read_pool(index: u32) -> vec4<f32> {
    return vec4(memory.pool[index], memory.pool[index + 1u], memory.pool[index + 2u], memory.pool[index + 3u]);
}

fn write_pool(index: u32, value: vec4<f32>) {
    for (var i = 0u; i < 4u; i++) {
        memory.pool[index + i] = value[i];
    }
}
