// The entry point of both kernels.
//
// Needs  attend(work, thread, retry) -> u32, which stores the split's result and returns 0, or
//        else returns the `retry` with which it wants to be called again
//        is_joined, draw, post and merge_share, from `joined.wgsl` or `apart.wgsl`

@compute @workgroup_size(THREADS)
fn main(
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
) {
    var work = find_work(id, grid);
    if is_idle(work) {
        return;
    }
    k_prepare(thread, THREADS);
    v_prepare(thread, THREADS);
    var retry = 0u;
    loop {
        if is_joined(work) && retry == 0u {
            work.split = draw(work, thread);
            if work.split >= work.splits {
                break;
            }
        }
        retry = attend(work, pinned(thread, retry | select(0u, work.split, is_joined(work))), retry);
        if retry == 0u && !is_joined(work) {
            return;
        }
    }
    merge_share(work, pinned(thread, work.split));
}
