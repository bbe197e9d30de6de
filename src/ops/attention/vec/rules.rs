//! The vec kernel's default configurations.

use super::budget::{self, Budget};
use super::config::VecConfig;
use super::geometry::{Geometry, whole_slice};
use crate::ops::attention::knobs::Knobs;
use crate::ops::attention::shader;
use crate::ops::attention::tiling::{Tiling, VERY_LONG_CACHE, even_share, fill, halving};
use crate::{AttentionDesc, Capabilities, Format};

/// Configurations that agree with `knobs`, best first, each smaller in some way than the one before.
pub(in crate::ops::attention) fn candidates(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    keys: u32,
    knobs: &Knobs,
) -> Vec<VecConfig> {
    let budget = Budget::new(&capabilities.hardware);
    let sums_a_row = |ne: u32| desc.dv.div_ceil(32 / ne).next_multiple_of(4);
    let fit = |ne: u32, sums: u32| (sums / sums_a_row(ne)).clamp(1, budget.rows);
    // The widest team for values may be two of 32 lanes and more, so even wide heads share four rows.
    let most_rows = knobs.value_ne.map_or(fit(1, budget.sums).max(4), |ne| fit(ne, budget.sums));
    // A V that is a view of K is long, and all heads read it. Two share it, whatever Q is.
    let fewest_heads = if desc.v_format.is_none() && knobs.value_ne.is_none() { 2 } else { 1 };
    let most_heads = even_share(desc.group(), (most_rows / knobs.q.unwrap_or(1)).max(fewest_heads));
    let most_q = even_share(desc.queries, most_rows / knobs.heads.unwrap_or(most_heads));

    let by_q = halving(knobs.q, most_q, 1).map(|q| (q, knobs.heads.unwrap_or(most_heads)));
    let by_heads =
        halving(knobs.heads, most_heads, 1).skip(1).map(|heads| (knobs.q.unwrap_or(1), heads));
    let ne = knobs.ne.unwrap_or(32 / widest_team(desc.k_format, desc.dk).clamp(4, 8));

    let mut candidates = Vec::new();
    for threads in halving(knobs.threads, 128, 32) {
        for (q, heads) in by_q.clone().chain(by_heads.clone()) {
            let fewest_lanes = budget.fewest_lanes(q * heads * desc.dv);
            let mut value_lanes =
                fewest_lanes.max(widest_team(desc.value_format(), desc.dv)).clamp(4, 32);
            // A lane's share of a row is whole quads.
            while value_lanes < 32 && q * heads * sums_a_row(32 / value_lanes) > budget.sums {
                value_lanes *= 2;
            }
            let value_ne = knobs.value_ne.unwrap_or(32 / value_lanes);
            let sums = (q * heads * sums_a_row(value_ne)).min(budget.sums);
            let by_registers = budget::resident(&capabilities.hardware, sums) / threads;
            // The keys that give every team four to take.
            let busy = |ne: u32| (threads * ne / 8).clamp(8, 256);
            // One or two rows give a tile little to do between its barriers.
            let least = if q * heads <= 2 && keys >= VERY_LONG_CACHE {
                (2 * threads).min(256)
            } else {
                threads
            };
            for tile in halving(knobs.tile, busy(ne.max(value_ne)).max(least), busy(ne)) {
                let mut config =
                    VecConfig { tiling: Tiling::unsplit(q, heads, threads, tile), ne, value_ne };
                let memory = Geometry::new(capabilities, desc, &config).memory;
                let resident = shader::resident(capabilities, &memory).min(by_registers).max(1);
                config.tiling.workgroups = knobs.workgroups.unwrap_or(fill(capabilities, resident));
                candidates.push(config);
            }
        }
    }
    // One workgroup alone would leave its core idle at every barrier. A shorter tile may let a second in.
    let is_alone = |config: &VecConfig| {
        shader::resident(capabilities, &Geometry::new(capabilities, desc, config).memory) < 2
    };
    if let [first, second, ..] = &candidates[..]
        && second.tiling.tile < first.tiling.tile
        && is_alone(first)
        && !is_alone(second)
    {
        candidates.swap(0, 1);
    }
    candidates
}

/// The most lanes, as a power of two, that share a row in whole slices without many standing idle.
fn widest_team(format: Format, len: u32) -> u32 {
    let slices = len / (4 * whole_slice(format));
    let mostly_busy = |lanes: &u32| 4 * slices >= 3 * slices.next_multiple_of(*lanes);
    [32, 16, 8, 4, 2].into_iter().find(mostly_busy).unwrap_or(1)
}
