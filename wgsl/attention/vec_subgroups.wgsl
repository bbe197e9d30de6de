// The lanes of a team add up their shares of four scores by shuffles. A team wider than a subgroup
// leaves a plane for each.

const SHUFFLED = K_LANES / PLANES;

fn share_scores(row: u32, key: u32, rank: u32, sums: vec4<f32>) {
    // The first two steps each keep half of the keys, so that a lane is left with key `rank % 4`.
    let upper = (rank & 2u) != 0u;
    let two = select(sums.xy, sums.zw, upper) + subgroupShuffleXor(select(sums.zw, sums.xy, upper), 2u);
    let odd = (rank & 1u) != 0u;
    var one = select(two.x, two.y, odd) + subgroupShuffleXor(select(two.y, two.x, odd), 1u);
    for (var distance = 4u; distance < SHUFFLED; distance *= 2u) {
        one += subgroupShuffleXor(one, distance);
    }
    if rank % SHUFFLED < 4u {
        memory.pool[score_index(rank / SHUFFLED, row, key + rank % 4u)] = one;
    }
}
