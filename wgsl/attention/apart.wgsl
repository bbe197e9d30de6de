// Workgroups that never meet: each takes the split of its place in the grid, and `merge.wgsl` follows.

fn is_joined(work: Work) -> bool {
    return false;
}

fn draw(work: Work, thread: u32) -> u32 {
    return work.split;
}

fn post(work: Work, index: u32, column: u32, value: vec4<f32>) {}

fn merge_share(work: Work, thread: u32) {}
