// Gives one sequence the rest of another's page table, from the entry `source` on. A thread copies one.

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = workgroup_index(id, grid) * THREADS + thread;
    if tables[EDITS] != CLOSED && source() % shape.pages_per_sequence + index < shape.pages_per_sequence {
        set_page(destination() + index, tables[shape.pages + source() + index]);
    }
}
