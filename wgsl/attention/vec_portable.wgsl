// Without subgroups, each lane of a team leaves its share of the scores in a plane of its own.

fn share_scores(row: u32, key: u32, rank: u32, sums: vec4<f32>) {
    write_pool(score_index(rank, row, key), sums);
}
