// How subgroups share out the two products. Matrices are SIDE square, the rows fill ROW_TILES of them,
// and a row of K or V is so many steps long.
//
// For scores, subgroups share out the rows, the dimensions (in DIM_GROUPS) and the keys. For values
// they share out the columns, so each output element is summed by just one.
//
// Given  DIM_GROUPS, ROW_TILES, SIDE, THREADS, WIDTH, k_LEN, v_LEN

const SUBGROUPS = THREADS / WIDTH;
const KEY_GROUPS = SUBGROUPS / (DIM_GROUPS * ROW_TILES);
const K_STEPS = k_LEN / SIDE;
const V_STEPS = v_LEN / SIDE;

// A subgroup's share of the scores.
struct Share {
    row_tile: u32,
    dim_group: u32,
    key_group: u32,
}

// Shares count down, so that subgroups left without keys are those that take the softmax.
fn find_share(thread: u32) -> Share {
    let subgroup = SUBGROUPS - 1u - thread / WIDTH;
    return Share(subgroup % ROW_TILES, subgroup / ROW_TILES % DIM_GROUPS, subgroup / (ROW_TILES * DIM_GROUPS));
}

fn k_step(share: Share, own: u32) -> u32 {
    return share.dim_group + own * DIM_GROUPS;
}

fn v_step(thread: u32, own: u32) -> u32 {
    return thread / WIDTH + own * SUBGROUPS;
}
