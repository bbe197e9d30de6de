//! Assembling an attention shader: the part that both kernels share.

use super::params::Params;
use super::{joined, matrix, vec};
use crate::error::{ensure, ensure_range, ensure_within};
use crate::gpu::decoder::Lookup;
use crate::gpu::{MULTIPROCESSOR_BYTES, Shader, Source, staged_bytes, wgsl};
use crate::problem::Layout;
use crate::tuning::{Config, Kernel, Knobs};
use crate::{AttentionDesc, Capabilities, Format, Result, Tier, Visibility};

/// The most rows, heads times queries, that a workgroup takes.
const MAX_ROWS: u64 = 64;

/// Requires each knob that is set to be in its range.
pub(super) fn check_knobs(knobs: &Knobs) -> Result<()> {
    let powers = [
        ("ne", knobs.ne, 1..=32),
        ("value_ne", knobs.value_ne, 1..=32),
        ("threads", knobs.threads, 32..=1024),
        ("tile", knobs.tile, 8..=1024),
    ];
    for (what, knob, range) in powers {
        let value = knob.unwrap_or(32);
        ensure_range(what, value, range)?;
        ensure(value.is_power_of_two(), what, value, "must be a power of two")?;
    }
    ensure_range("q", knobs.q.unwrap_or(1), 1..=MAX_ROWS)?;
    ensure_range("the heads knob", knobs.heads.unwrap_or(1), 1..=MAX_ROWS)?;
    ensure_range("mergers", knobs.mergers.unwrap_or(0), 0..=256)?;
    ensure_range("workgroups", knobs.workgroups.unwrap_or(1), 1..=1 << 16)
}

/// Requires `config` to be consistent, and to fit the device.
pub(super) fn check(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    config: &Config,
) -> Result<()> {
    check_knobs(&Knobs::from(*config))?;
    let rows = config.q * config.heads;
    ensure_range("q times heads", rows, 1..=MAX_ROWS.min(config.threads.into()))?;
    joined::check(capabilities, desc, config)?;
    let memory = workgroup_bytes(capabilities, desc, config)?;
    ensure_within("a workgroup's thread count", config.threads, capabilities.max_threads())?;
    let limit = capabilities.limits.max_compute_workgroup_storage_size;
    ensure_within("workgroup memory, in bytes,", memory, limit)
}

fn workgroup_bytes(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    config: &Config,
) -> Result<u32> {
    let kernel_bytes = match config.kernel {
        Kernel::Vec => vec::Geometry::new(capabilities, desc, config).workgroup_bytes(),
        Kernel::Matrix => matrix::Geometry::new(capabilities, desc, config)?.workgroup_bytes(),
    };
    Ok(kernel_bytes + shared_bytes(desc, config))
}

/// How many workgroups fit the workgroup memory of one multiprocessor.
pub(super) fn resident(capabilities: &Capabilities, desc: &AttentionDesc, config: &Config) -> u32 {
    workgroup_bytes(capabilities, desc, config).map_or(0, |bytes| MULTIPROCESSOR_BYTES / bytes)
}

/// Workgroup memory of `walk.wgsl`, `weights.wgsl`, `joined.wgsl` and the codebooks. WebGPU rounds
/// each variable up to 16 bytes, and NVIDIA's driver keeps 128 for itself.
pub(super) fn shared_bytes(desc: &AttentionDesc, config: &Config) -> u32 {
    let codebooks = staged_bytes(desc.k_format) + staged_bytes(desc.value_format());
    batch(config) * config.tile / 2 + 2 * row_array_bytes(config) + 8 * 16 + codebooks + 128
}

/// The size of an array with a word for each row.
pub(super) fn row_array_bytes(config: &Config) -> u32 {
    (4 * config.q * config.heads).next_multiple_of(16)
}

/// Tiles that are surveyed at once: as many as a word has bits, within a kilobyte.
fn batch(config: &Config) -> u32 {
    (2048 / config.tile).min(32)
}

/// Whether the kernel itself can add sinks. A page table takes their binding, the eighth and last.
pub(super) fn adds_sinks(desc: &AttentionDesc) -> bool {
    desc.sinks && desc.paging.is_none()
}

/// Whether the kernel alone can give the final result, when it sees all the keys.
pub(super) fn may_finish(desc: &AttentionDesc) -> bool {
    desc.sinks == adds_sinks(desc)
}

/// The bindings are the parameters, Q, K, V, the output and its log-sum-exp, and then whichever of
/// the mask, sinks, lengths, page table and mailbox there are.
pub(super) fn assemble(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    layout: &Layout,
    config: &Config,
) -> Result<Shader> {
    check(capabilities, desc, config)?;
    let tier = match config.kernel {
        Kernel::Vec => capabilities.tier.min(Tier::Subgroups),
        Kernel::Matrix => Tier::Matrices,
    };
    let mut shader = Shader::new("wgquant attention", capabilities, tier);
    shader
        .unclamped(capabilities)
        .constant("Q", config.q)
        .constant("HEADS", config.heads)
        .constant("ROWS", config.q * config.heads)
        .constant("THREADS", config.threads)
        .constant("TILE", config.tile)
        .constant("BATCH", batch(config))
        .constant("CAUSAL", desc.visibility != Visibility::All)
        .constant("HAS_SOFTCAP", desc.softcap != 0.0)
        .constant("MASK_PER_HEAD", desc.mask.is_some_and(|mask| mask.heads > 1))
        .constant("MASK_PER_SEQUENCE", desc.mask.is_some_and(|mask| mask.sequences > 1))
        .constant("k_LEN", desc.dk)
        .constant("v_LEN", desc.dv)
        .uniform::<Params>("params", "Params")
        .scalar("keys")
        .decoder("q_", Format::F32, Source::Buffer, layout.q.alignment(), Lookup::Staged);
    match config.kernel {
        Kernel::Vec => vec::Geometry::new(capabilities, desc, config).add_to(&mut shader, layout),
        Kernel::Matrix => {
            matrix::Geometry::new(capabilities, desc, config)?.add_to(&mut shader, layout)
        }
    }
    shader
        .output("out", "vec4<f32>", 16)
        .output("lse", "f32", 4)
        .optional_input("HAS_MASK", desc.mask.is_some(), "mask_data", "array<u32, 1>")
        .constant("mask_ALIGNMENT", layout.mask.map_or(4, |mask| mask.alignment().min(4)))
        .constant("mask_LINE_WORDS", 1)
        .constant("mask_CLAMPED", u32::from(desc.mask.is_some()))
        .template("mask_", wgsl!("sources/lines"))
        .optional_input("HAS_SINKS", adds_sinks(desc), "sinks", "u32")
        .optional_input("HAS_LENGTHS", desc.lengths, "lengths", "u32")
        .optional_input("PAGED", desc.paging.is_some(), "pages", "u32")
        .include(wgsl!("common/finite"))
        .include(wgsl!("common/softmax"))
        .include(wgsl!("attention/work"))
        .include(wgsl!("attention/mask"))
        .include(wgsl!("attention/walk"))
        .include(wgsl!("attention/pool"))
        .include(wgsl!("attention/weights"))
        .include(wgsl!("attention/entry"));
    shader.needs_device_scope = joined::needs_device_scope(capabilities, config);
    joined::add_to(&mut shader, desc, config);
    Ok(shader)
}

/// K or V, cut into the slices that single threads decode.
#[derive(Clone, Copy)]
pub(super) struct Slices {
    pub format: Format,
    /// Runs of four elements in a slice.
    pub quads: u32,
}

impl Slices {
    /// Bytes from one slice to the next, or from one block to the next if slices are parts of one.
    pub fn bytes(self) -> u32 {
        (4 * self.quads).div_ceil(self.format.block_len()) * self.format.block_bytes()
    }

    /// Binds the operand and adds its decoder, for which `alignment` is as in `Shader::decoder`.
    pub fn add_to(
        self,
        shader: &mut Shader,
        prefix: &str,
        source: Source,
        alignment: u32,
        lookup: Lookup,
    ) {
        shader
            .decoder(prefix, self.format, source, alignment, lookup)
            .constant(&format!("{prefix}SLICE_QUADS"), self.quads)
            .instantiate(prefix, wgsl!("attention/slices"));
    }
}
