// Copies one page of every head out of a piece of the cache into a spare page, or back if RESTORE.
//
// A page and its copy may lie in different bindings, so the copy goes by way of the spare.
// An octet is 8 rows, which are a whole number of 16-byte lines in every format.
//
// Needs   `header.wgsl`

// Mirrored by `Piece` in src/ops/cache/copy.rs.
struct Piece {
    octet_lines: u32,
    page_octets: u32,
    pages: u32,
    first_octet: u32,
    octets: u32,
    skip_lines: u32,
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let line = workgroup_index(id, grid) * THREADS + thread;
    let spare_octet = line / piece.octet_lines;
    let pool_page = spare_octet / piece.page_octets * piece.pages + page();
    let octet = pool_page * piece.page_octets + spare_octet % piece.page_octets - piece.first_octet;
    // The pages are this step's only until a step that was recorded later begins.
    let in_time = (tables[CLOCK] & MAX_TAG) == tag();
    if !in_time || line >= arrayLength(&spare) || octet >= piece.octets {
        return;
    }
    let at = piece.skip_lines + octet * piece.octet_lines + line % piece.octet_lines;
    if RESTORE {
        cache[at] = spare[line];
    } else {
        spare[line] = cache[at];
    }
}
