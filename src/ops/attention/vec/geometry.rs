//! What follows from a configuration of the vec kernel: its workgroup memory, its limits and its shader.

use super::budget::Budget;
use super::config::VecConfig;
use crate::ops::attention::tiling::halving;
use crate::ops::attention::{fused_merge, shader};
use crate::problem::Layout;
use crate::shader::{Lookup, Shader, Slices, Source, WorkgroupMemory, can_defer_scale};
use crate::{AttentionDesc, Capabilities, Format, Result, Tier};

/// The size of `Work`, in `wgsl/lib/attention/work.wgsl`.
const WORK_BYTES: u32 = 48;

pub(super) struct Geometry {
    k: Slices,
    v: Slices,
    /// Whether V's scales are applied to weights instead of elements.
    defers_values: bool,
    k_lanes: u32,
    v_lanes: u32,
    /// The shares of each score that a team leaves, and the floats from one to the next.
    score_shares: u32,
    share_pitch: u32,
    /// The length of `memory.floats`.
    floats: u32,
    pub memory: WorkgroupMemory,
}

impl Geometry {
    pub fn new(capabilities: &Capabilities, desc: &AttentionDesc, config: &VecConfig) -> Self {
        let VecConfig { tiling, ne, value_ne } = *config;
        let (k_lanes, rows) = (32 / ne, tiling.rows());
        // Values need no subgroup, so their widest team grows until its lanes have room for their sums.
        let budget = Budget::new(&capabilities.hardware);
        let widest = budget.fewest_lanes(rows * desc.dv).clamp(32, tiling.threads);
        let v_lanes = if value_ne == 1 { widest } else { 32 / value_ne };
        let most_quads = budget.most_key_quads(desc, rows, k_lanes);
        let (k, v) = (
            slices(desc.k_format, desc.dk, k_lanes, most_quads),
            slices(desc.value_format(), desc.dv, v_lanes, 8),
        );
        let shuffled = if k_lanes >= 4 { k_lanes.min(capabilities.subgroup_width) } else { 1 };
        // Reading a second share costs less than a shuffle between quads of lanes.
        let shuffled = if k_lanes == 8 { shuffled.min(4) } else { shuffled };
        // Deferring saves an instruction on each element of four keys, and costs a few for each row.
        let defers_values =
            can_defer_scale(capabilities, v.format) && rows * (8 + 4 * v.quads) < 16 * v.quads;
        let (score_shares, share_pitch) = (k_lanes / shuffled, rows * tiling.tile + 8);
        let memory = |floats| {
            shader::memory(&tiling)
                .array("queries", 16, rows * desc.dk / 4)
                .variable("parked", WORK_BYTES)
                .array("weights", 16, rows * tiling.tile / 4)
                .array("floats", 4, floats)
                .small(if has_wide_values(desc) { &["found_large", "is_large"] } else { &[] })
                .codebook(desc.k_format, Lookup::Floats)
                .codebook(desc.value_format(), Lookup::Floats)
        };
        // The output is gathered in about four turns, unless the queries leave too little room.
        let wanted = (rows * desc.dv / v_lanes / 16).clamp(1, 4) * 4 * tiling.threads;
        let roomy = shader::within_limit(capabilities, &memory(wanted)) > 0;
        let floats = (score_shares * share_pitch)
            .max(if roomy { wanted } else { 4 * tiling.threads })
            .max(fused_merge::floats(&tiling));
        Self {
            k,
            v,
            defers_values,
            k_lanes,
            v_lanes,
            score_shares,
            share_pitch,
            floats,
            memory: memory(floats),
        }
    }
}

impl VecConfig {
    /// Requires a configuration whose knobs and tiling have been checked to be consistent, and to fit the device.
    pub(in crate::ops::attention) fn check(
        &self,
        capabilities: &Capabilities,
        desc: &AttentionDesc,
    ) -> Result<()> {
        shader::check_fits(
            capabilities,
            &self.tiling,
            &Geometry::new(capabilities, desc, self).memory,
        )
    }

    /// The shader of a configuration that has been checked.
    pub(in crate::ops::attention) fn shader(
        &self,
        capabilities: &Capabilities,
        desc: &AttentionDesc,
        layout: &Layout,
    ) -> Shader {
        let Geometry {
            k,
            v,
            defers_values,
            k_lanes,
            v_lanes,
            score_shares,
            share_pitch,
            floats,
            memory,
        } = Geometry::new(capabilities, desc, self);
        let operand = |prefix, slices: Slices, rows: u32, reading: &str| {
            // Where in a block a lane reads is not constant, which rules out wide loads.
            let widest = if slices.format.is_quantized() { 4 } else { 16 };
            let alignment = 1 << (rows | slices.bytes() | widest).trailing_zeros();
            let mut operand =
                slices.operand(prefix, Source::rows(rows, true), alignment, Lookup::Floats);
            operand.value("reading", reading);
            operand
        };
        // Each key's fifth bits take a register of their own.
        let lean = k.format == Format::Q5_0
            && self.tiling.rows() > 1
            && !Budget::new(&capabilities.hardware).has_spare();
        let k_reading = if lean { "lean" } else { "scaled" };
        let v_reading = if defers_values { "raw" } else { "scaled" };
        let v_rounds = desc.dv.div_ceil(4 * v.quads * v_lanes);
        let tier = capabilities.tier.min(Tier::Subgroups);
        let mut kernel = Shader::new("kernels/attention_vec.wgsl", capabilities, tier);
        shader::add_values(&mut kernel, desc, layout, &self.tiling)
            .unclamped(capabilities)
            .workgroup_memory(memory)
            .operand("k", operand("k_", k, layout.k.alignment(), k_reading))
            .operand("v", operand("v_", v, layout.v.alignment(), v_reading))
            .constant("DEFERS_SCALE", defers_values)
            .constant("CHECKS_SCORES", true)
            .constant("WIDE_VALUES", has_wide_values(desc))
            .constant("K_LANES", k_lanes)
            .constant("V_LANES", v_lanes)
            .constant("K_ROUNDS", desc.dk.div_ceil(4 * k.quads * k_lanes))
            .constant("V_ROUNDS", v_rounds)
            .constant("OWN_QUADS", v_rounds * v.quads)
            .constant("AT_ONCE", floats / (4 * self.tiling.threads))
            .constant("SCORE_SHARES", score_shares)
            .constant("SHARE_PITCH", share_pitch);
        kernel
    }
}

/// Whether values can be so large that their weighted sum overflows an f32.
fn has_wide_values(desc: &AttentionDesc) -> bool {
    matches!(desc.value_format(), Format::F32 | Format::BF16)
}

/// The quads of a whole slice: a block, or 16 bytes and more of plain floats.
pub(super) fn whole_slice(format: Format) -> u32 {
    if format.is_quantized() { 8 } else { 2 }
}

/// The slices, of up to `most_quads`, that make the least work for the busiest of `lanes` lanes.
fn slices(format: Format, len: u32, lanes: u32, most_quads: u32) -> Slices {
    // Finding a slice and its scale costs about as much as decoding a quad.
    let cost = |quads: &u32| (len / (4 * quads)).div_ceil(lanes) * (quads + 1);
    let quads = halving(None, whole_slice(format).min(most_quads), 1).min_by_key(cost).unwrap_or(1);
    Slices { format, len, quads }
}
