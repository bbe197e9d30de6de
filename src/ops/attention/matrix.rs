//! The matrix kernel's default knobs, and the constants that follow from them.

use super::choose::{LONG_CACHE, SHORT_CACHE, VERY_LONG_CACHE, even_share, fill, halving};
use super::joined;
use super::shader::{self, Slices, row_array_bytes, shared_bytes};
use crate::error::{ensure, ensure_multiple};
use crate::gpu::decoder::Lookup;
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

/// Whether the kernel is the better one. The vec kernel is where a single row reads a long cache
/// of wide quantized rows, unless those are Q8_0 in pairs of blocks, and so bound by memory.
pub(super) fn suits(capabilities: &Capabilities, desc: &AttentionDesc, keys: u32) -> bool {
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

/// Configurations that agree with `knobs`, best first.
pub(super) fn candidates(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    keys: u32,
    knobs: &Knobs,
) -> Vec<Config> {
    let (side, width) = (capabilities.matrix_size, capabilities.subgroup_width);
    let widest = desc.dk.max(desc.dv);
    let threads = knobs.threads.unwrap_or((width * if widest > 256 { 8 } else { 4 }).max(32));
    let subgroups = (threads / width).max(1);
    // A subgroup holds 160 dimensions of its queries at most, in registers.
    let fewest_dim_groups = desc.dk.div_ceil(160).next_power_of_two().min(subgroups);
    let mut most_rows = side * if widest <= 128 { subgroups.min(2) } else { 1 };
    if keys < SHORT_CACHE {
        most_rows = most_rows.min(short_rows(capabilities, desc, threads));
    }
    let heads = knobs.heads.unwrap_or(even_share(desc.group(), most_rows / knobs.q.unwrap_or(1)));
    let q = knobs.q.unwrap_or(even_share(desc.queries, most_rows / heads));
    let row_tiles = (q * heads).div_ceil(side);

    let coded = desc.k_format.is_quantized() || desc.value_format().is_quantized();
    let config = |tile: u32| {
        let busy_dim_groups = subgroups / (tile.div_ceil(side) * row_tiles.next_power_of_two());
        Config {
            kernel: Kernel::Matrix,
            q,
            heads,
            ne: knobs.ne.unwrap_or(busy_dim_groups.max(fewest_dim_groups)),
            value_ne: knobs.value_ne.unwrap_or(if pairs_pay(desc, tile, threads) { 2 } else { 1 }),
            threads,
            tile,
            workgroups: 1,
            mergers: 0,
        }
    };
    let resident = |config: &Config| shader::resident(capabilities, desc, config);
    // Long tiles spread the cost of barriers, but one workgroup must be able to work while another waits.
    // Narrow rows need them to keep enough loads in flight.
    let narrow = widest <= if coded { 64 } else { 96 };
    let long = narrow || (coded && keys >= LONG_CACHE && resident(&config(4 * side)) >= 2);
    let tiles = halving(knobs.tile, side * if long { 4 } else { 2 }, side);
    let with_workgroups = |config: Config| {
        // Registers allow three workgroups at most. Two saturate the memory of an F16 cache, and
        // leave less to merge.
        let most = if coded && row_tiles == 1 && keys >= VERY_LONG_CACHE { 3 } else { 2 };
        let workgroups =
            knobs.workgroups.unwrap_or(fill(capabilities, resident(&config).clamp(1, most)));
        Config { workgroups, ..config }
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
    staged: u32,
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
        let rows = config.q * config.heads;
        let padded_rows = rows.next_multiple_of(side);
        ensure_multiple("threads", config.threads, width * dim_groups * padded_rows / side)?;
        ensure_multiple("tile", config.tile, side)?;

        let slices = |format: Format, len: u32| {
            let blocks = 1 << ((len / 32) | config.value_ne).trailing_zeros();
            Slices { format, quads: if format.is_quantized() { 8 * blocks } else { 2 } }
        };
        let (pitch, weight_pitch) = (desc.dk.max(desc.dv) / 4 + 2, config.tile / 4 + 2);
        let staged = (rows * weight_pitch + config.tile.max(padded_rows) * pitch)
            .max(padded_rows * weight_pitch);
        let other_bytes = 8 * staged + 4 * row_array_bytes(config) + 4 * 16;
        let least_pool = joined::pool(config).max(config.threads + padded_rows * side);
        let pool = |pad: u32| (dim_groups * padded_rows * (config.tile + pad)).max(least_pool);
        // Padding spares the scores bank conflicts, but is not worth a resident workgroup.
        let limit = capabilities.limits.max_compute_workgroup_storage_size;
        let resident =
            |pad: u32| limit / (4 * pool(pad) + other_bytes + shared_bytes(desc, config));
        let pad = [8, 4].into_iter().find(|pad| resident(*pad) == resident(0)).unwrap_or(0);
        Ok(Self {
            k: slices(desc.k_format, desc.dk),
            v: slices(desc.value_format(), desc.dv),
            v_is_k: desc.v_format.is_none(),
            config: *config,
            lens: [desc.dk, desc.dv],
            side,
            width,
            staged,
            pitch,
            score_pitch: config.tile + pad,
            pool: pool(pad),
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
                // Threads stage a tile in whole multiples of its keys.
                Lookup::among(self.width.min(tile), slices.format),
            );
            let coded = slices.format.is_quantized();
            shader
                .constant(&format!("{prefix}QUANTIZED"), u32::from(coded))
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
        let query_threads = (threads / rows).min(dk / 4);
        shader
            .matrices(side)
            .constant("WIDTH", self.width)
            // Metal, whose matrices are the small ones, cannot be relied on to add two.
            .constant("CHAINS", if side > 8 { 2 } else { 1 })
            .constant("V_IS_K", self.v_is_k)
            .constant("V_IS_K_", u32::from(self.v_is_k))
            .constant("FETCH_FIRST", self.config.value_ne > 1 && self.k.format.is_quantized())
            .constant("DIM_GROUPS", dim_groups)
            .constant("ROW_TILES", rows.div_ceil(side))
            .constant("PARTS", if 2 * rows <= side { 1 } else { 2 })
            .constant("QUERY_THREADS", query_threads)
            .constant("QUERY_ROUNDS", dk.div_ceil(4 * query_threads))
            .constant(
                "KEY_ROUNDS",
                (tile * dim_groups * rows.div_ceil(side)).div_ceil(side * subgroups),
            )
            .constant("CORNERS", subgroups.min(1 << (self.pool / (side * side)).ilog2()))
            .constant("OWN_K_STEPS", dk.div_ceil(side * dim_groups))
            .constant("OWN_V_STEPS", dv.div_ceil(side * subgroups))
            .constant("STAGED", self.staged)
            .constant("PITCH", self.pitch)
            .constant("SCORE_PITCH", self.score_pitch)
            .constant("POOL", self.pool)
            .template("", wgsl!("attention/matrix_queries"))
            .template("", wgsl!("attention/matrix"))
            .template("", wgsl!("attention/matrix_sums"))
            .template("", wgsl!("attention/matrix_bands"))
            .template("", wgsl!("attention/matrix_walk"));
    }
}
