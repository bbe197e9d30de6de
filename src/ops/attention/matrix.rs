//! The matrix kernel's default knobs, and the constants that follow from them.

use super::choose::{even_share, fill, halving};
use super::shader::{Slices, shared_bytes};
use crate::error::{ensure, ensure_multiple};
use crate::gpu::{Shader, Source, wgsl};
use crate::problem::Layout;
use crate::tuning::{Config, Kernel, Knobs};
use crate::{AttentionDesc, Capabilities, Format, Result, Tier};

/// Requires a device and a cache that the kernel takes.
pub(super) fn check_takes(capabilities: &Capabilities, desc: &AttentionDesc) -> Result<()> {
    ensure(
        capabilities.tier == Tier::Matrices,
        "the tier",
        capabilities.tier,
        "the matrix kernel needs matrices",
    )?;
    for (what, len, format) in
        [("dk", desc.dk, desc.k_format), ("dv", desc.dv, desc.value_format())]
    {
        let within_f16 = format.is_quantized() || format == Format::F16;
        ensure(within_f16, "a cache format", format, "the matrix kernel would round it to f16")?;
        ensure_multiple(what, len, capabilities.matrix_size)?;
    }
    Ok(())
}

/// Whether the kernel is the better one.
pub(super) fn suits(capabilities: &Capabilities, desc: &AttentionDesc) -> bool {
    check_takes(capabilities, desc).is_ok()
}

/// Configurations that agree with `knobs`, best first.
pub(super) fn candidates(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    _keys: u32,
    knobs: &Knobs,
) -> Vec<Config> {
    let side = capabilities.matrix_size;
    let heads = knobs.heads.unwrap_or(even_share(desc.group(), side / knobs.q.unwrap_or(1)));
    let q = knobs.q.unwrap_or(even_share(desc.queries, side / heads));
    let threads = knobs.threads.unwrap_or((4 * capabilities.subgroup_width).max(32));
    let subgroups = (threads / capabilities.subgroup_width).max(1);
    let widest = desc.dk.max(desc.dv);
    let tiles = halving(
        knobs.tile,
        side * (subgroups / widest.div_ceil(128).next_power_of_two()).max(2),
        side,
    );
    let config = |tile: u32| Config {
        kernel: Kernel::Matrix,
        q,
        heads,
        ne: knobs.ne.unwrap_or(
            (subgroups * side / tile).max(desc.dk.div_ceil(160).next_power_of_two()).min(subgroups),
        ),
        value_ne: knobs.value_ne.unwrap_or(1),
        threads,
        tile,
        workgroups: knobs
            .workgroups
            .unwrap_or(fill(capabilities, if widest > 256 { 2 } else { 4 })),
    };
    tiles.map(config).collect()
}

/// The constants of `matrix.wgsl`.
pub(super) struct Geometry {
    k: Slices,
    v: Slices,
    v_is_k: bool,
    config: Config,
    /// The head sizes.
    lens: [u32; 2],
    side: u32,
    width: u32,
    staged_rows: u32,
    pitch: u32,
    score_pitch: u32,
    pool: u32,
    /// Workgroup memory besides the pool.
    other_bytes: u32,
}

impl Geometry {
    pub fn new(capabilities: &Capabilities, desc: &AttentionDesc, config: &Config) -> Result<Self> {
        check_takes(capabilities, desc)?;
        let (side, width, dim_groups) =
            (capabilities.matrix_size, capabilities.subgroup_width, config.ne);
        ensure_multiple("threads", config.threads, width * dim_groups)?;
        let subgroups = config.threads / width;
        ensure_multiple("tile", config.tile, side * subgroups / dim_groups)?;

        let slices = |format: Format, len: u32| {
            let blocks = 1 << ((len / 32) | config.value_ne).trailing_zeros();
            Slices { format, quads: if format.is_quantized() { 8 * blocks } else { 2 } }
        };
        let rows = config.q * config.heads;
        let padded_rows = rows.next_multiple_of(side);
        let staged_rows = config.tile.max(if 2 * rows <= side { side } else { 2 * padded_rows });
        let pitch = desc.dk.max(desc.dv) / 4 + 2;
        let other_bytes = 8 * (staged_rows * pitch + padded_rows * (config.tile / 4 + 2) + rows);
        let pool = |pitch: u32| (dim_groups * padded_rows * pitch).max(subgroups * side * side);
        // Scores are stored without bank conflicts if there is room to pad their rows.
        let room = capabilities
            .limits
            .max_compute_workgroup_storage_size
            .saturating_sub(other_bytes + shared_bytes(config));
        let score_pitch = config.tile
            + [8, 4].into_iter().find(|pad| 4 * pool(config.tile + pad) <= room).unwrap_or(0);
        Ok(Self {
            k: slices(desc.k_format, desc.dk),
            v: slices(desc.value_format(), desc.dv),
            v_is_k: desc.v_format.is_none(),
            config: *config,
            lens: [desc.dk, desc.dv],
            side,
            width,
            staged_rows,
            pitch,
            score_pitch,
            pool: pool(score_pitch),
            other_bytes,
        })
    }

    pub fn workgroup_bytes(&self) -> u32 {
        4 * self.pool + self.other_bytes
    }

    pub fn add_to(&self, shader: &mut Shader, layout: &Layout) {
        let Self {
            config: Config { threads, tile, ne: dim_groups, .. }, lens: [dk, dv], side, ..
        } = *self;
        for (prefix, slices, len, operand) in
            [("k_", self.k, dk, &layout.k), ("v_", self.v, dv, &layout.v)]
        {
            let runs = (tile * len).div_ceil(4 * slices.quads * threads);
            slices.add_to(
                shader,
                prefix,
                Source::Registers { runs, bytes: slices.bytes() },
                operand.alignment(),
            );
            let coded = slices.format.is_quantized();
            shader
                .instantiate(
                    prefix,
                    if coded {
                        wgsl!("attention/matrix_coded")
                    } else {
                        wgsl!("attention/matrix_f16")
                    },
                )
                .template(prefix, wgsl!("attention/matrix_reader"));
        }
        let (rows, subgroups) = (self.config.q * self.config.heads, threads / self.width);
        shader
            .matrices(side)
            .constant("WIDTH", self.width)
            .constant("V_IS_K", self.v_is_k)
            .constant("DIM_GROUPS", dim_groups)
            .constant("ROW_TILES", rows.div_ceil(side))
            .constant("PARTS", if 2 * rows <= side { 1 } else { 2 })
            .constant("QUERY_ROUNDS", (rows * dk).div_ceil(4 * threads))
            .constant("KEY_ROUNDS", tile * dim_groups / (side * subgroups))
            .constant("OWN_K_STEPS", dk.div_ceil(side * dim_groups))
            .constant("OWN_V_STEPS", if self.v_is_k { dk } else { dv }.div_ceil(side * subgroups))
            .constant("STAGED_ROWS", self.staged_rows)
            .constant("PITCH", self.pitch)
            .constant("SCORE_PITCH", self.score_pitch)
            .constant("POOL", self.pool)
            .template("", wgsl!("attention/matrix"));
    }
}
