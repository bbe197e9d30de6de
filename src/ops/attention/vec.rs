//! The vec kernel's default knobs, and the constants that follow from them.

use super::choose::{even_share, fill, halving};
use super::joined;
use super::shader::{self, Slices, shared_bytes};
use crate::gpu::decoder::Lookup;
use crate::gpu::{Shader, Source, wgsl};
use crate::problem::Layout;
use crate::tuning::{Config, Kernel, Knobs};
use crate::{AttentionDesc, Capabilities, Format};

/// The register rule: the most output elements that a thread sums, over all its rows.
const MAX_SUMS: u32 = 64;
/// The most rows that share a load, unless the knobs ask for more.
const MAX_ROWS: u32 = 8;

/// Configurations that agree with `knobs`, best first, each smaller in some way than the one before.
pub(super) fn candidates(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    knobs: &Knobs,
) -> Vec<Config> {
    let value_ne = knobs.value_ne.or(knobs.ne);
    let sums_a_row = |ne: u32| desc.dv.div_ceil(32 / ne).next_multiple_of(4);
    let most_rows = (MAX_SUMS / sums_a_row(value_ne.unwrap_or(1))).clamp(1, MAX_ROWS);
    let most_heads = even_share(desc.group(), most_rows / knobs.q.unwrap_or(1));
    let most_q = even_share(desc.queries, most_rows / knobs.heads.unwrap_or(most_heads));

    let by_q = halving(knobs.q, most_q, 1).map(|q| (q, knobs.heads.unwrap_or(most_heads)));
    let by_heads =
        halving(knobs.heads, most_heads, 1).skip(1).map(|heads| (knobs.q.unwrap_or(1), heads));
    let ne = knobs.ne.unwrap_or(32 / widest_team(desc.k_format, desc.dk).clamp(4, 8));

    let mut candidates = Vec::new();
    for threads in halving(knobs.threads, 128, 32) {
        for (q, heads) in by_q.clone().chain(by_heads.clone()) {
            let fewest_lanes = (desc.dv * q * heads).div_ceil(MAX_SUMS).next_power_of_two();
            let value_lanes =
                fewest_lanes.max(widest_team(desc.value_format(), desc.dv)).clamp(4, 32);
            let value_ne = value_ne.unwrap_or(32 / value_lanes);
            // The threads that a multiprocessor's registers allow.
            let by_registers = match q * heads * sums_a_row(value_ne) {
                ..=32 => 512,
                _ => 384,
            } / threads;
            // The keys that give every team four to take.
            let busy = |ne: u32| (threads * ne / 8).clamp(8, 256);
            for tile in halving(knobs.tile, busy(ne.max(value_ne)).max(threads), busy(ne)) {
                let config = Config {
                    kernel: Kernel::Vec,
                    q,
                    heads,
                    ne,
                    value_ne,
                    threads,
                    tile,
                    workgroups: 1,
                    mergers: 0,
                };
                let resident =
                    shader::resident(capabilities, desc, &config).min(by_registers).max(1);
                candidates.push(Config {
                    workgroups: knobs.workgroups.unwrap_or(fill(capabilities, resident)),
                    ..config
                });
            }
        }
    }
    candidates
}

/// The quads of a whole slice: a block, or 16 bytes and more of plain floats.
fn whole_slice(format: Format) -> u32 {
    if format.is_quantized() { 8 } else { 2 }
}

/// The most lanes, as a power of two, that share a row in whole slices without many standing idle.
fn widest_team(format: Format, len: u32) -> u32 {
    let slices = len / (4 * whole_slice(format));
    let mostly_busy = |lanes: &u32| 4 * slices >= 3 * slices.next_multiple_of(*lanes);
    [32, 16, 8, 4, 2].into_iter().find(mostly_busy).unwrap_or(1)
}

/// The slices that make the least work for the busiest of `lanes` lanes.
fn slices(format: Format, len: u32, lanes: u32) -> Slices {
    // Finding a slice and its scale costs about as much as decoding a quad.
    let cost = |quads: &u32| (len / (4 * quads)).div_ceil(lanes) * (quads + 1);
    let quads = halving(None, whole_slice(format), 1).min_by_key(cost).unwrap_or(1);
    Slices { format, quads }
}

/// The constants of `vec.wgsl`.
pub(super) struct Geometry {
    k: Slices,
    v: Slices,
    k_lanes: u32,
    k_rounds: u32,
    v_rounds: u32,
    threads: u32,
    v_lanes: u32,
    planes: u32,
    plane_pitch: u32,
    pool: u32,
    /// Floats of queries and weights.
    other_floats: u32,
}

impl Geometry {
    pub fn new(capabilities: &Capabilities, desc: &AttentionDesc, config: &Config) -> Self {
        let (k_lanes, v_lanes, rows) =
            (32 / config.ne, 32 / config.value_ne, config.q * config.heads);
        let shuffled = if k_lanes >= 4 { k_lanes.min(capabilities.subgroup_width) } else { 1 };
        let (planes, plane_pitch) = (k_lanes / shuffled, rows * config.tile + 8);
        let other_floats = rows * (desc.dk + config.tile);
        // The output is gathered in about four turns, unless the queries leave too little room.
        let wanted = (rows * desc.dv / v_lanes / 16).clamp(1, 4) * 4 * config.threads;
        let limit = capabilities.limits.max_compute_workgroup_storage_size;
        let roomy = 4 * (other_floats + wanted) + shared_bytes(desc, config) <= limit;
        let (k, v) = (
            slices(desc.k_format, desc.dk, k_lanes),
            slices(desc.value_format(), desc.dv, v_lanes),
        );
        Self {
            k,
            v,
            k_rounds: desc.dk.div_ceil(4 * k.quads * k_lanes),
            v_rounds: desc.dv.div_ceil(4 * v.quads * v_lanes),
            threads: config.threads,
            k_lanes,
            v_lanes,
            planes,
            plane_pitch,
            pool: (planes * plane_pitch)
                .max(if roomy { wanted } else { 4 * config.threads })
                .max(joined::pool(config)),
            other_floats,
        }
    }

    pub fn workgroup_bytes(&self) -> u32 {
        4 * (self.pool + self.other_floats) + 32
    }

    pub fn add_to(&self, shader: &mut Shader, layout: &Layout) {
        for (prefix, slices, operand) in [("k_", self.k, &layout.k), ("v_", self.v, &layout.v)] {
            // Where in a block a lane reads is not constant, which rules out wide loads.
            let (widest, floats) = if slices.format.is_quantized() {
                (4, wgsl!("attention/vec_coded"))
            } else {
                (16, wgsl!("attention/vec_plain"))
            };
            let alignment = 1 << (operand.alignment() | slices.bytes() | widest).trailing_zeros();
            slices.add_to(shader, prefix, Source::Buffer, alignment, Lookup::Staged);
            shader.instantiate(prefix, floats).instantiate(prefix, wgsl!("attention/vec_reader"));
        }
        let shuffles = self.planes < self.k_lanes;
        shader
            .constant("WIDE_VALUES", matches!(self.v.format, Format::F32 | Format::BF16))
            .constant("K_LANES", self.k_lanes)
            .constant("V_LANES", self.v_lanes)
            .constant("K_ROUNDS", self.k_rounds)
            .constant("V_ROUNDS", self.v_rounds)
            .constant("OWN_QUADS", self.v_rounds * self.v.quads)
            .constant("AT_ONCE", self.pool / (4 * self.threads))
            .constant("PLANES", self.planes)
            .constant("PLANE_PITCH", self.plane_pitch)
            .constant("POOL", self.pool)
            .include(if shuffles {
                wgsl!("attention/vec_subgroups")
            } else {
                wgsl!("attention/vec_portable")
            })
            .template("", wgsl!("attention/vec"));
    }
}
