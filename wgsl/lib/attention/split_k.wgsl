// Split-K: several workgroups share out the keys of the same rows, and their results are merged.
//
// Without FUSED_MERGE, each workgroup takes the split of its place in the grid. It writes a partial
// result for `kernels/merge.wgsl`, or the final one if it has the only split.
//
// Given  FUSED_MERGE
// Needs  attend(work, thread, retry) -> u32, which stores the split's result and returns 0, or
//        else returns the `retry` with which it wants to be called again

{% include "lib/attention/work.wgsl" %}
{% if FUSED_MERGE %}
{% include "lib/attention/fused_merge.wgsl" %}
{% endif %}

// Attends over the workgroup's splits, and takes its share of a fused merge.
fn take_splits(given: Work, thread: u32) {
    var work = given;
    var retry = 0u;
    loop {
        {% if FUSED_MERGE %}
        if merges_splits(work) && retry == 0u {
            work.split = draw(work, thread);
            if work.split >= work.splits {
                break;
            }
        }
        {% endif %}
        retry = attend(work, opaque(thread, retry | select(0u, work.split, merges_splits(work))), retry);
        if retry == 0u && !merges_splits(work) {
            return;
        }
    }
    {% if FUSED_MERGE %}
    merge_share(work, opaque(thread, work.split));
    {% endif %}
}

// Hands on a quad of the split's result for row number `index`.
fn store_output(work: Work, index: u32, column: u32, value: vec4<f32>) {
    let row = find_row(work, index);
    if row.real && merges_splits(work) {
        {% if FUSED_MERGE %}
        post(work, index, column, value);
        {% endif %}
    } else if row.real {
        store_quad(work, row, partial_offset(work), column, value);
    }
}
