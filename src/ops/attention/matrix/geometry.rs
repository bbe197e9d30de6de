//! What follows from a configuration of the matrix kernel: its workgroup memory, its limits and its shader.

use super::config::MatrixConfig;
use crate::error::{ensure, ensure_multiple};
use crate::ops::attention::tiling::Tiling;
use crate::ops::attention::{fused_merge, shader};
use crate::problem::Layout;
use crate::shader::{Lookup, Shader, Slices, WorkgroupMemory};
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

pub(super) struct Geometry {
    /// Quads from one staged row to the next: of K or V, and of the weights.
    pitch: u32,
    weight_pitch: u32,
    /// Floats from one row of scores to the next.
    score_pitch: u32,
    /// The length of `memory.floats`.
    floats: u32,
    pub memory: WorkgroupMemory,
}

impl Geometry {
    pub fn new(
        capabilities: &Capabilities,
        desc: &AttentionDesc,
        config: &MatrixConfig,
    ) -> Result<Self> {
        check_takes(capabilities, desc)?;
        let MatrixConfig { tiling, dim_groups, .. } = *config;
        let (side, rows) = (capabilities.matrix_size, tiling.rows());
        let padded_rows = rows.next_multiple_of(side);
        let least_threads = capabilities.subgroup_width * dim_groups * padded_rows / side;
        ensure_multiple("threads", tiling.threads, least_threads)?;
        ensure_multiple("tile", tiling.tile, side)?;

        let (pitch, weight_pitch) = (desc.dk.max(desc.dv) / 4 + 2, tiling.tile / 4 + 2);
        let staged = (rows * weight_pitch + tiling.tile.max(padded_rows) * pitch)
            .max(padded_rows * weight_pitch);
        // At the end, the floats hold a total for each thread and a sample of each row's sums.
        let least_floats = fused_merge::floats(&tiling).max(tiling.threads + padded_rows * side);
        let padded = |padding: u32| {
            let score_pitch = tiling.tile + padding;
            let floats = (dim_groups * padded_rows * score_pitch).max(least_floats);
            let memory = shader::memory(&tiling)
                .array("staged", 8, staged)
                .array("floats", 4, floats)
                .array("query_peaks", 4, rows)
                .array("score_scales", 4, rows)
                .array("ceilings", 4, rows)
                .small(&[
                    "alignment",
                    "query_norm",
                    "needs_residuals",
                    "value_bound",
                    "retry_flags",
                ])
                .codebook(desc.k_format, lookup(capabilities, &tiling, desc.k_format))
                .codebook(desc.value_format(), lookup(capabilities, &tiling, desc.value_format()));
            Self { pitch, weight_pitch, score_pitch, floats, memory }
        };
        // Padding spares the scores bank conflicts, but is not worth a resident workgroup.
        let resident = |geometry: &Self| shader::within_limit(capabilities, &geometry.memory);
        let tight = padded(0);
        let roomy =
            [8, 4].into_iter().map(padded).find(|roomy| resident(roomy) == resident(&tight));
        Ok(roomy.unwrap_or(tight))
    }
}

/// Threads stage a tile in whole multiples of its keys, so that many lanes decode together.
fn lookup(capabilities: &Capabilities, tiling: &Tiling, format: Format) -> Lookup {
    Lookup::among(capabilities.subgroup_width.min(tiling.tile), format)
}

impl MatrixConfig {
    /// Requires a configuration whose knobs and tiling have been checked to be consistent, and to fit the device.
    pub(in crate::ops::attention) fn check(
        &self,
        capabilities: &Capabilities,
        desc: &AttentionDesc,
    ) -> Result<()> {
        let valid = capabilities.takes_spirv || !self.needs_device_scope(capabilities);
        let rule = "must be 0 for the matrix kernel on a Vulkan device without PASSTHROUGH_SHADERS";
        ensure(valid, "mergers", self.tiling.mergers, rule)?;
        shader::check_fits(
            capabilities,
            &self.tiling,
            &Geometry::new(capabilities, desc, self)?.memory,
        )
    }

    /// Whether the kernel has a mailbox beside its matrices, for which naga's SPIR-V is not valid.
    fn needs_device_scope(&self, capabilities: &Capabilities) -> bool {
        self.tiling.mergers > 0 && capabilities.backend == wgpu::Backend::Vulkan
    }

    /// The shader of a configuration that has been checked.
    pub(in crate::ops::attention) fn shader(
        &self,
        capabilities: &Capabilities,
        desc: &AttentionDesc,
        layout: &Layout,
    ) -> Result<Shader> {
        let Self { tiling, dim_groups, fetch_blocks } = *self;
        let Tiling { threads, tile, .. } = tiling;
        let geometry = Geometry::new(capabilities, desc, self)?;
        let (side, width, rows) =
            (capabilities.matrix_size, capabilities.subgroup_width, tiling.rows());
        let (subgroups, row_tiles) = (threads / width, rows.div_ceil(side));
        let query_threads = (threads / rows).min(desc.dk / 4);
        let operand = |prefix, format, len, alignment| {
            let lookup = lookup(capabilities, &tiling, format);
            Slices::for_staging(format, len, fetch_blocks).staged_operand(
                prefix,
                [tile, threads],
                alignment,
                lookup,
            )
        };

        let mut kernel = Shader::new("kernels/attention_matrix.wgsl", capabilities, Tier::Matrices);
        kernel.needs_device_scope = self.needs_device_scope(capabilities);
        shader::add_values(&mut kernel, desc, layout, &tiling)
            .unclamped(capabilities)
            .workgroup_memory(geometry.memory)
            .operand("k", operand("k_", desc.k_format, desc.dk, layout.k.alignment()))
            .operand("v", operand("v_", desc.value_format(), desc.dv, layout.v.alignment()))
            .constant("SIDE", side)
            .constant("WIDTH", width)
            // Metal, whose matrices are the small ones, cannot be relied on to add two.
            .constant("ACCUMULATORS", if side > 8 { 2 } else { 1 })
            // A quantized key or a query that is not finite has residuals that are NaN.
            .constant("CHECKS_SCORES", !desc.k_format.is_quantized() || desc.softcap != 0.0)
            .constant("V_IS_K", desc.v_format.is_none())
            .constant("FETCH_FIRST", fetch_blocks > 1 && desc.k_format.is_quantized())
            .constant("DIM_GROUPS", dim_groups)
            .constant("ROW_TILES", row_tiles)
            .constant("PARTS", if 2 * rows <= side { 1 } else { 2 })
            .constant("QUERY_THREADS", query_threads)
            .constant("QUERY_ROUNDS", desc.dk.div_ceil(4 * query_threads))
            .constant("KEY_ROUNDS", (tile * dim_groups * row_tiles).div_ceil(side * subgroups))
            .constant("SPILL_TILES", subgroups.min(1 << (geometry.floats / (side * side)).ilog2()))
            .constant("OWN_K_STEPS", desc.dk.div_ceil(side * dim_groups))
            .constant("OWN_V_STEPS", desc.dv.div_ceil(side * subgroups))
            .constant("PITCH", geometry.pitch)
            .constant("WEIGHT_PITCH", geometry.weight_pitch)
            .constant("SCORE_PITCH", geometry.score_pitch);
        Ok(kernel)
    }
}
