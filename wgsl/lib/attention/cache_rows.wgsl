// Where the rows of K or V lie.
//
// Given  $ALIGNMENT

{% include "lib/attention/work.wgsl" %}

// Masking changes nothing here, but shows the compiler that rows are aligned.
fn $row_stride() -> u32 {
    return params.$layout.row & ~($ALIGNMENT - 1u);
}

fn $row_address(work: Work, slot: u32) -> u32 {
    let first = address(params.$layout, 0u, work.kv_head, work.sequence) & ~($ALIGNMENT - 1u);
    return first + slot * $row_stride();
}
