//! Kernels that merge their own splits: when they pay, and the constants of `joined.wgsl`.

use super::choose::{SHORT_CACHE, VERY_LONG_CACHE};
use super::merge;
use super::shader::may_finish;
use crate::error::{ensure, ensure_within};
use crate::gpu::{Shader, wgsl};
use crate::tuning::{Config, Kernel};
use crate::{AttentionDesc, Capabilities, Result};

/// Words of the mailbox that a group of rows keeps for its count of tickets: a cache line.
const COUNTER: u32 = 32;
/// Words that a split posts for each quad: its four values, and its row's log-sum-exp.
const PLANES: u32 = 5;

/// Requires a device and a problem that allow `config`'s mergers.
pub(super) fn check(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    config: &Config,
) -> Result<()> {
    let mergers = config.mergers;
    if mergers == 0 {
        return Ok(());
    }
    let rule = "must be 0 where workgroups may not wait for each other";
    ensure(capabilities.workgroups_wait, "mergers", mergers, rule)?;
    let rule = "must be 0 for the matrix kernel on a Vulkan device without PASSTHROUGH_SHADERS";
    ensure(
        capabilities.takes_spirv || !needs_device_scope(capabilities, config),
        "mergers",
        mergers,
        rule,
    )?;
    let rule = "must be 0 for a paged cache with sinks";
    ensure(may_finish(desc), "mergers", mergers, rule)?;
    let limit = capabilities.limits.max_storage_buffers_per_shader_stage;
    let optional = [desc.mask.is_some(), desc.sinks, desc.lengths, desc.paging.is_some()];
    // Q, K, V, the output, its log-sum-exp and the mailbox.
    let bindings = 6 + optional.map(u32::from).iter().sum::<u32>();
    ensure_within("the count of storage bindings", bindings, limit)
}

/// Whether the kernel has both matrices and a mailbox, for which naga's SPIR-V is not valid.
pub(super) fn needs_device_scope(capabilities: &Capabilities, config: &Config) -> bool {
    config.mergers > 0
        && config.kernel == Kernel::Matrix
        && capabilities.backend == wgpu::Backend::Vulkan
}

/// The mergers that suit `config`, or 0 where a dispatch of its own would merge sooner.
pub(super) fn default_mergers(desc: &AttentionDesc, keys: u32, config: &Config) -> u32 {
    let groups = [
        desc.group().div_ceil(config.heads),
        desc.queries.div_ceil(config.q),
        desc.kv_heads,
        desc.sequences,
    ];
    let splits = groups.into_iter().fold(config.workgroups, |left, groups| left / groups);
    // The mailbox is read a word at a time, which is slow for large results.
    let small = quads(desc, config) <= config.threads * if keys < VERY_LONG_CACHE { 2 } else { 1 };
    // The last workgroups to finish should have no share, so that no merge waits for their tickets.
    let most = if keys < SHORT_CACHE { 8 } else { 16 };
    if splits > 1 && small { 1 << splits.min(most).ilog2() } else { 0 }
}

fn quads(desc: &AttentionDesc, config: &Config) -> u32 {
    config.q * config.heads * desc.dv / 4
}

/// The floats that merging needs in the kernel's pool.
pub(super) fn pool(config: &Config) -> u32 {
    if config.mergers > 0 { merge::POOL_PER_THREAD * config.threads } else { 0 }
}

/// The bytes of mailbox that a group of rows takes, with that many peers.
pub(super) fn mailbox_bytes(desc: &AttentionDesc, config: &Config, peers: u32) -> u64 {
    4 * (u64::from(COUNTER) + u64::from(peers) * u64::from(PLANES * quads(desc, config)))
}

/// Adds the way that `config`'s splits are merged. The mailbox, if there is one, is the last binding.
pub(super) fn add_to(shader: &mut Shader, desc: &AttentionDesc, config: &Config) {
    if config.mergers == 0 {
        shader.include(wgsl!("attention/apart"));
        return;
    }
    // Eight words fill a line of memory.
    let columns =
        quads(desc, config).div_ceil(config.mergers).next_power_of_two().clamp(8, config.threads);
    // There are about twice as many splits as mergers.
    let at_once = (2 * config.mergers * columns).div_ceil(config.threads);
    merge::add_combine(shader, columns, at_once)
        .constant("COUNTER", COUNTER)
        .constant("LETTER_PLANES", PLANES)
        .output("mailbox", "atomic<u32>", 4)
        .template("", wgsl!("attention/joined"));
}
