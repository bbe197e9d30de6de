// Large dispatches are folded into three axes, since each axis has a limit.

// The number of this workgroup. The last few may lie past the end of the work.
fn workgroup_index(id: vec3<u32>, grid: vec3<u32>) -> u32 {
    return id.x + grid.x * (id.y + grid.y * id.z);
}
