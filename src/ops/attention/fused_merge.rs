//! Kernels that merge their own splits: when that pays, and the values of `fused_merge.wgsl`.

use super::merge::{COMBINE_FLOATS, add_combine_values};
use super::params::may_finish;
use super::tiling::{SHORT_CACHE, Tiling, VERY_LONG_CACHE};
use crate::error::{ensure, ensure_within};
use crate::shader::Shader;
use crate::{AttentionDesc, Capabilities, Result};

/// Words of the mailbox that a group of rows keeps for its count of tickets: a cache line.
const COUNTER: u32 = 32;
/// Words that a split posts for each quad: its four values, and its row's log-sum-exp.
const QUAD_WORDS: u32 = 5;

/// Requires a device and a problem that allow `mergers`.
pub(super) fn check(capabilities: &Capabilities, desc: &AttentionDesc, mergers: u32) -> Result<()> {
    if mergers == 0 {
        return Ok(());
    }
    let rule = "must be 0 where workgroups may not wait for each other";
    ensure(capabilities.workgroups_wait, "mergers", mergers, rule)?;
    let rule = "must be 0 for a paged cache with sinks";
    ensure(may_finish(desc), "mergers", mergers, rule)?;
    let limit = capabilities.limits.max_storage_buffers_per_shader_stage;
    let optional = [desc.mask.is_some(), desc.sinks, desc.lengths, desc.paging.is_some()];
    // Q, K, V, the output, its log-sum-exp and the mailbox.
    let bindings = 6 + optional.map(u32::from).iter().sum::<u32>();
    ensure_within("the count of storage bindings", bindings, limit)
}

/// The mergers that suit `tiling`, or 0 where a dispatch of its own would merge sooner.
pub(super) fn default_mergers(desc: &AttentionDesc, keys: u32, tiling: &Tiling) -> u32 {
    let groups = [
        desc.group().div_ceil(tiling.heads),
        desc.queries.div_ceil(tiling.q),
        desc.kv_heads,
        desc.sequences,
    ];
    let splits = groups.into_iter().fold(tiling.workgroups, |left, groups| left / groups);
    // The mailbox is read a word at a time, which is slow for large results.
    let small = quads(desc, tiling) <= tiling.threads * if keys < VERY_LONG_CACHE { 2 } else { 1 };
    // The last workgroups to finish should have no share, so that no merge waits for their tickets.
    let most = if keys < SHORT_CACHE { 8 } else { 16 };
    if splits > 1 && small { 1 << splits.min(most).ilog2() } else { 0 }
}

fn quads(desc: &AttentionDesc, tiling: &Tiling) -> u32 {
    tiling.rows() * desc.dv / 4
}

/// The floats that merging needs in the kernel's `memory.floats`.
pub(super) fn floats(tiling: &Tiling) -> u32 {
    if tiling.mergers > 0 { COMBINE_FLOATS * tiling.threads } else { 0 }
}

/// The bytes of mailbox that a group of rows takes, with that many peers.
pub(super) fn mailbox_bytes(desc: &AttentionDesc, tiling: &Tiling, peers: u32) -> u64 {
    4 * (u64::from(COUNTER) + u64::from(peers) * u64::from(QUAD_WORDS * quads(desc, tiling)))
}

pub(super) fn add_values<'a>(
    shader: &'a mut Shader,
    desc: &AttentionDesc,
    tiling: &Tiling,
) -> &'a mut Shader {
    shader.constant("FUSED_MERGE", tiling.mergers > 0);
    if tiling.mergers == 0 {
        return shader;
    }
    // Eight words fill a line of memory.
    let columns =
        quads(desc, tiling).div_ceil(tiling.mergers).next_power_of_two().clamp(8, tiling.threads);
    // There are about twice as many splits as mergers.
    let at_once = (2 * tiling.mergers * columns).div_ceil(tiling.threads);
    add_combine_values(shader, columns, at_once)
        .constant("COUNTER", COUNTER)
        .constant("QUAD_WORDS", QUAD_WORDS)
}
