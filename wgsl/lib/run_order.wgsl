// Which elements of a row make up a run: `quads` neighbouring quads from each of `groups` neighbouring
// groups. Both are powers of two.

// The number within its row of a run's quad, if those are counted group by group.
fn run_quad_in_row(groups: u32, quads: u32, run: u32, quad: u32) -> u32 {
    if quads == 8u || groups == 1u {
        return run * groups * quads + quad;
    }
    let sharing = 8u / quads;
    return 8u * (run / sharing * groups + quad / quads) + run % sharing * quads + quad % quads;
}
