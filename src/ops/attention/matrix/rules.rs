//! When the matrix kernel is the default, and its default configurations.

use super::config::MatrixConfig;
use super::geometry::{Geometry, check_takes};
use crate::ops::attention::knobs::Knobs;
use crate::ops::attention::shader;
use crate::ops::attention::tiling::{
    LONG_CACHE, SHORT_CACHE, Tiling, VERY_LONG_CACHE, even_share, fill, halving,
};
use crate::{AttentionDesc, Capabilities, Format, Result};

/// Whether the kernel is the better one. The vec kernel is where a single row reads a long cache
/// of wide quantized rows, unless those are Q8_0 in pairs of blocks, and so bound by memory.
pub(in crate::ops::attention) fn suits(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    keys: u32,
) -> bool {
    // On Metal it has not been timed, so it is left to the tuner.
    if capabilities.backend == wgpu::Backend::Metal || check_takes(capabilities, desc).is_err() {
        return false;
    }
    let single = desc.group() == 1 && desc.queries == 1;
    let (tile, threads) = (4 * capabilities.matrix_size, 4 * capabilities.subgroup_width);
    let memory_bound = desc.k_format == Format::Q8_0 && pairs_pay(desc, tile, threads);
    let slow_to_stage = desc.k_format.is_quantized() && desc.dk > 64 && !memory_bound;
    !(single && slow_to_stage && keys >= VERY_LONG_CACHE)
}

/// Configurations that agree with `knobs`, best first. Fails if the kernel does not take the problem.
pub(in crate::ops::attention) fn candidates(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    keys: u32,
    knobs: &Knobs,
) -> Result<Vec<MatrixConfig>> {
    check_takes(capabilities, desc)?;
    let (side, width) = (capabilities.matrix_size, capabilities.subgroup_width);
    let widest = desc.dk.max(desc.dv);
    let threads = knobs.threads.unwrap_or((width * if widest > 256 { 8 } else { 4 }).max(32));
    let mut most_rows = side * if widest <= 128 { (threads / width).clamp(1, 2) } else { 1 };
    if keys < SHORT_CACHE {
        most_rows = most_rows.min(short_rows(capabilities, desc, threads));
    }
    // Decoding the widest keys half as often pays for the shorter tiles that twice the rows leave room
    // for, unless some of those rows would stay empty.
    let doubled = widest > 256
        && is_quantized(desc)
        && keys >= VERY_LONG_CACHE
        && desc.group().saturating_mul(desc.queries).div_ceil(most_rows).is_multiple_of(2);
    let rows = doubled.then_some(2 * most_rows).into_iter().chain([most_rows]);
    Ok(rows.flat_map(|most| with_rows(capabilities, desc, keys, knobs, [threads, most])).collect())
}

fn is_quantized(desc: &AttentionDesc) -> bool {
    desc.k_format.is_quantized() || desc.value_format().is_quantized()
}

/// The candidates whose workgroups have `threads` threads and up to `most_rows` rows.
fn with_rows(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    keys: u32,
    knobs: &Knobs,
    [threads, most_rows]: [u32; 2],
) -> Vec<MatrixConfig> {
    let (side, widest) = (capabilities.matrix_size, desc.dk.max(desc.dv));
    let subgroups = (threads / capabilities.subgroup_width).max(1);
    // A subgroup holds 160 dimensions of its queries at most, in registers.
    let fewest_dim_groups = desc.dk.div_ceil(160).next_power_of_two().min(subgroups);
    let heads = knobs.heads.unwrap_or(even_share(desc.group(), most_rows / knobs.q.unwrap_or(1)));
    let q = knobs.q.unwrap_or(even_share(desc.queries, most_rows / heads));
    let row_tiles = (q * heads).div_ceil(side);

    let quantized = is_quantized(desc);
    let config = |tile: u32| {
        let busy_dim_groups = subgroups / (tile.div_ceil(side) * row_tiles.next_power_of_two());
        MatrixConfig {
            tiling: Tiling::unsplit(q, heads, threads, tile),
            dim_groups: knobs.dim_groups.unwrap_or(busy_dim_groups.max(fewest_dim_groups)),
            fetch_blocks: knobs.fetch_blocks.unwrap_or(if pairs_pay(desc, tile, threads) {
                2
            } else {
                1
            }),
        }
    };
    let resident = |config: &MatrixConfig| {
        Geometry::new(capabilities, desc, config)
            .map_or(0, |found| shader::resident(capabilities, &found.memory))
    };
    // Long tiles spread the cost of barriers, but one workgroup must be able to work while another waits.
    // Narrow rows need them to keep enough loads in flight.
    let narrow = widest <= if quantized { 64 } else { 96 };
    let long = narrow || (quantized && keys >= LONG_CACHE && resident(&config(4 * side)) >= 2);
    let tiles = halving(knobs.tile, side * if long { 4 } else { 2 }, side);
    let with_workgroups = |mut config: MatrixConfig| {
        // Registers allow three workgroups at most. Two saturate the memory of an F16 cache, and
        // leave less to merge.
        let most = if quantized && row_tiles == 1 && keys >= VERY_LONG_CACHE { 3 } else { 2 };
        config.tiling.workgroups =
            knobs.workgroups.unwrap_or(fill(capabilities, resident(&config).clamp(1, most)));
        config
    };
    tiles.map(config).map(with_workgroups).collect()
}

/// A short cache may leave multiprocessors idle. These rows give them work, and a small result to merge.
fn short_rows(capabilities: &Capabilities, desc: &AttentionDesc, threads: u32) -> u32 {
    let splits = SHORT_CACHE / 64;
    let groups = fill(capabilities, 1) / splits / desc.kv_heads / desc.sequences;
    desc.group().saturating_mul(desc.queries).div_ceil(groups.max(1)).max(8 * threads / desc.dv)
}

/// Whether threads should fetch pairs of blocks, which start on a word. They should not if that
/// leaves some idle, or spreads each load over the many cache lines of long, scattered rows.
fn pairs_pay(desc: &AttentionDesc, tile: u32, threads: u32) -> bool {
    let format = desc.k_format;
    let scattered =
        desc.k_strides.is_some_and(|strides| Ok(strides.row) != format.bytes_for(desc.dk.into()));
    (tile * desc.dk.max(desc.dv)).is_multiple_of(64 * threads)
        && !(scattered && format.block_bytes() > 32)
}
