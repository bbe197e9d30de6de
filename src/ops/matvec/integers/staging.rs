//! What follows from a configuration of the integer kernel: how it stages weights, its limits and its shader.

use std::ops::Deref;

use crate::error::{ensure, ensure_range};
use crate::ops::matvec::geometry::Geometry;
use crate::ops::matvec::{MatvecConfig, MatvecDesc};
use crate::ops::product::Product;
use crate::shader::{Lookup, Shader, Source, WorkgroupMemory};
use crate::{Capabilities, Result, Tier};

pub(super) struct Staging {
    geometry: Geometry,
    pub lookup: Lookup,
}

impl Deref for Staging {
    type Target = Geometry;

    fn deref(&self) -> &Geometry {
        &self.geometry
    }
}

impl Staging {
    pub fn new(capabilities: &Capabilities, desc: &MatvecDesc, config: &MatvecConfig) -> Self {
        // A shuffle needs all the lanes that hold the codebook.
        let lookup = Lookup::among(capabilities.subgroup_width.min(config.threads), desc.format);
        Self { geometry: Geometry::new(desc, *config), lookup }
    }

    /// Lanes whose sums become one after each round.
    fn fold(&self) -> u32 {
        self.lanes.min(16)
    }

    /// The bytes of a row that a team covers in one step.
    pub fn step_bytes(&self) -> u32 {
        let format = self.shape.format;
        self.lanes * self.run / format.block_len() * format.block_bytes()
    }

    /// Whether every step of every row starts on a line of 16 bytes.
    fn whole_lines(&self) -> bool {
        (self.row_bytes | self.step_bytes()).is_multiple_of(16)
    }

    /// The lines that hold a step of a row.
    fn row_lines(&self) -> u32 {
        self.step_bytes().div_ceil(16) + u32::from(!self.whole_lines())
    }

    fn round_lines(&self) -> u32 {
        self.teams() * self.unroll * self.row_lines()
    }

    /// The lines that hold a run of a vector: an odd number, so that lanes read from different banks.
    fn run_lines(&self) -> u32 {
        (3 * self.quads()).div_ceil(4) | 1
    }

    /// Room for a step of a vector, or for a round of weights and what a decoder loads past its end.
    fn stage_lines(&self) -> u32 {
        (self.lanes * self.run_lines()).max(self.round_lines() + 2)
    }

    /// Floats from the sums of one fold to those of the next.
    fn fold_pitch(&self) -> u32 {
        self.fold() + self.fold() / 4
    }

    pub fn memory(&self) -> WorkgroupMemory {
        let folds = self.batch * self.unroll * self.threads / self.fold();
        WorkgroupMemory::default()
            .array("w_data", 4, 4 * self.stage_lines())
            .array("posted", 4, folds * self.fold_pitch())
            .array("totals", 4, folds * self.rounds)
            .array("peaks", 4, self.threads)
            .codebook(self.shape.format, self.lookup)
    }
}

/// Requires what this kernel needs beyond what both do, and gives its workgroup memory.
pub(in crate::ops::matvec) fn check(
    capabilities: &Capabilities,
    desc: &MatvecDesc,
    config: &MatvecConfig,
) -> Result<WorkgroupMemory> {
    ensure(desc.format.is_quantized(), "integer_dots", 1, "the format has no integers")?;
    let whole = (config.lanes * config.run).is_multiple_of(desc.format.block_len());
    ensure(whole, "lanes", config.lanes, "their runs must add up to whole blocks")?;
    ensure_range("rounds", config.rounds, 1..=256)?;
    ensure_range("fetch_groups", config.fetch_groups, 1..=config.threads.min(2).into())?;
    Ok(Staging::new(capabilities, desc, config).memory())
}

/// The shader of a configuration that has been checked.
pub(in crate::ops::matvec) fn shader(
    capabilities: &Capabilities,
    product: &Product,
    config: &MatvecConfig,
) -> Shader {
    let desc = &MatvecDesc::from(product);
    let staging = Staging::new(capabilities, desc, config);
    let tier = if staging.lookup == Lookup::Shuffled { Tier::Subgroups } else { Tier::Portable };
    let mut shader = Shader::new("kernels/matvec_int8.wgsl", capabilities, tier);
    let source = Source::Workgroup { dense: staging.shape.is_dense() };
    staging.shape.add_to(&mut shader, source, staging.lookup);
    // The only indices that come from data are those of codebooks, and they are masked.
    staging
        .tile()
        .add_values(&mut shader, product)
        .constant("UNROLL", config.unroll)
        .unclamped(capabilities)
        .workgroup_memory(staging.memory())
        .value("weights_type", if product.weights_alignment() == 16 { "vec4<u32>" } else { "u32" })
        .constant("DEPTH", config.unroll * config.rounds)
        .constant("STEPS", (desc.columns / config.run).div_ceil(config.lanes))
        .constant("FOLD", staging.fold())
        .constant("FOLD_PITCH", staging.fold_pitch())
        .constant("RUN_WORDS", 4 * staging.run_lines())
        .constant("SHARERS", staging.quads().min(staging.teams()))
        .constant("STEP_BYTES", staging.step_bytes())
        .constant("WHOLE_LINES", staging.whole_lines())
        .constant("ROW_LINES", staging.row_lines())
        .constant("FETCH_GROUPS", config.fetch_groups)
        .constant(
            "THREAD_LINES",
            staging.round_lines().div_ceil(config.threads / config.fetch_groups),
        );
    shader
}
