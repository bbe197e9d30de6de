//! What both kernels' shaders have in common: the files of `wgsl/lib/attention`.

use super::fused_merge;
use super::knobs::MAX_ROWS;
use super::params::{Params, adds_sinks};
use super::tiling::Tiling;
use crate::error::{ensure_range, ensure_within};
use crate::problem::Layout;
use crate::shader::{Decoding, Lookup, Operand, Shader, Source, WorkgroupMemory};
use crate::{AttentionDesc, Capabilities, Format, Result, Visibility};

/// The workgroup memory that NVIDIA's driver keeps for itself.
const RESERVED_BYTES: u32 = 128;

/// Requires a `tiling` that is consistent, and a device and a problem that allow its mergers.
pub(super) fn check_tiling(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    tiling: &Tiling,
) -> Result<()> {
    ensure_range("q times heads", tiling.rows(), 1..=MAX_ROWS.min(tiling.threads.into()))?;
    fused_merge::check(capabilities, desc, tiling.mergers)
}

/// Requires a workgroup of `tiling` with `memory` to fit the device.
pub(super) fn check_fits(
    capabilities: &Capabilities,
    tiling: &Tiling,
    memory: &WorkgroupMemory,
) -> Result<()> {
    ensure_within("a workgroup's thread count", tiling.threads, capabilities.max_threads())?;
    let limit = capabilities.limits.max_compute_workgroup_storage_size;
    ensure_within("workgroup memory, in bytes,", memory.bytes() + RESERVED_BYTES, limit)
}

/// How many workgroups with `memory` fit the device's limit for one.
pub(super) fn within_limit(capabilities: &Capabilities, memory: &WorkgroupMemory) -> u32 {
    capabilities.limits.max_compute_workgroup_storage_size / (memory.bytes() + RESERVED_BYTES)
}

/// How many workgroups with `memory` one core holds.
pub(super) fn resident(capabilities: &Capabilities, memory: &WorkgroupMemory) -> u32 {
    capabilities.hardware.core_memory / (memory.bytes() + RESERVED_BYTES)
}

/// The workgroup memory of the shared files.
pub(super) fn memory(tiling: &Tiling) -> WorkgroupMemory {
    WorkgroupMemory::default()
        .array("octets", 4, batch(tiling) * tiling.tile / 8)
        .array("references", 4, tiling.rows())
        .array("row_factors", 4, tiling.rows())
        .small(&["gathered", "found", "stamps"])
        .small(if tiling.mergers > 0 { &["drawn"] } else { &[] })
}

/// Tiles that are scanned at once: as many as a word has bits, within a kilobyte.
fn batch(tiling: &Tiling) -> u32 {
    (2048 / tiling.tile).min(32)
}

/// Gives `shader` the values of the shared files. The kernel adds the operands `k` and `v`.
pub(super) fn add_values<'a>(
    shader: &'a mut Shader,
    desc: &AttentionDesc,
    layout: &Layout,
    tiling: &Tiling,
) -> &'a mut Shader {
    let q = Decoding {
        format: Format::F32,
        source: Source::Spans { dense: true },
        alignment: layout.q.alignment(),
        lookup: Lookup::InPlace,
    };
    // The mask is read in whole tiles, which may reach past its end.
    let mask =
        Operand::lines("mask_", layout.mask.map_or(4, |mask| mask.alignment().min(4)), 4, true);
    fused_merge::add_values(shader, desc, tiling)
        .params::<Params>(&["keys"])
        .operand("q", Operand::new("q_", q))
        .operand("mask", mask)
        .constant("Q", tiling.q)
        .constant("HEADS", tiling.heads)
        .constant("ROWS", tiling.rows())
        .constant("THREADS", tiling.threads)
        .constant("TILE", tiling.tile)
        .constant("BATCH", batch(tiling))
        .constant("CAUSAL", desc.visibility != Visibility::All)
        .constant("HAS_SOFTCAP", desc.softcap != 0.0)
        .constant("HAS_MASK", desc.mask.is_some())
        .constant("MASK_PER_HEAD", desc.mask.is_some_and(|mask| mask.heads > 1))
        .constant("MASK_PER_SEQUENCE", desc.mask.is_some_and(|mask| mask.sequences > 1))
        .constant("HAS_SINKS", adds_sinks(desc))
        .constant("HAS_LENGTHS", desc.lengths)
        .constant("PAGED", desc.paging.is_some())
}
