//! What follows from a configuration: its workgroup memory and its limits.

use std::ops::Deref;

use super::{MatvecConfig, MatvecDesc};
use crate::error::{ensure, ensure_range, ensure_within};
use crate::ops::runs::Run;
use crate::shader::{Lookup, WorkgroupMemory};
use crate::{Capabilities, Format, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub(super) config: MatvecConfig,
    pub(super) lookup: Lookup,
    /// Which elements of a row make up a run.
    pub(super) shape: Run,
    pub(super) row_bytes: u32,
}

impl MatvecConfig {
    /// Requires it to be consistent, and to fit the device. `desc` has been checked.
    pub(crate) fn check(&self, capabilities: &Capabilities, desc: &MatvecDesc) -> Result<()> {
        let Self { integer_dots, batch, run, threads, lanes, unroll, rounds, fetch_groups } = *self;
        let format = desc.format;
        ensure_range("integer_dots", integer_dots, 0..=format.is_quantized().into())?;
        ensure_range("batch", batch, 1..=desc.vectors.into())?;
        let runs = if format.is_quantized() { 8..=64 } else { 1..=32 };
        ensure_range("run", run, runs)?;
        ensure(
            run.is_power_of_two() && run != 2,
            "run",
            run,
            "must be 1, or a power of two from 4",
        )?;
        ensure(desc.columns.is_multiple_of(run), "run", run, "must divide the columns")?;
        ensure(threads.is_power_of_two(), "threads", threads, "must be a power of two")?;
        ensure_within("a workgroup's thread count", threads, capabilities.max_threads())?;
        ensure_range("lanes", lanes, 1..=threads.into())?;
        ensure(lanes.is_power_of_two(), "lanes", lanes, "must be a power of two")?;
        let whole = (lanes * run).is_multiple_of(format.block_len());
        ensure(whole, "lanes", lanes, "their runs must add up to whole blocks")?;
        ensure_range("unroll", unroll, 1..=8)?;
        ensure_range("rounds", rounds, 1..=256)?;
        ensure_range("fetch_groups", fetch_groups, 0..=threads.min(2).into())?;
        let possible = fetch_groups > 0 || integer_dots == 0;
        ensure(possible, "fetch_groups", fetch_groups, "integer dots need staged weights")?;
        let bytes = Geometry::new(capabilities, desc, *self).memory().bytes();
        let limit = capabilities.limits.max_compute_workgroup_storage_size;
        ensure_within("workgroup memory, in bytes,", bytes, limit)
    }
}

impl Deref for Geometry {
    type Target = MatvecConfig;

    fn deref(&self) -> &MatvecConfig {
        &self.config
    }
}

impl Geometry {
    pub fn new(capabilities: &Capabilities, desc: &MatvecDesc, config: MatvecConfig) -> Self {
        let format = desc.format;
        // A shuffle needs a whole subgroup's lanes.
        let together = if config.integer_dots == 1 { capabilities.subgroup_width } else { 1 };
        Self {
            config,
            lookup: Lookup::among(together.min(config.threads), format),
            shape: shape(format, config.run),
            row_bytes: desc.columns / format.block_len() * format.block_bytes(),
        }
    }

    /// Whether weights pass through workgroup memory.
    pub(super) fn is_staged(&self) -> bool {
        self.fetch_groups > 0
    }

    pub(super) fn teams(&self) -> u32 {
        self.threads / self.lanes
    }

    /// Rows that a workgroup multiplies.
    pub(super) fn rows(&self) -> u32 {
        self.teams() * self.unroll * if self.is_staged() { self.rounds } else { 1 }
    }

    /// Lanes whose sums become one after each round.
    pub(super) fn fold(&self) -> u32 {
        self.lanes.min(16)
    }

    /// The registers that four elements of a vector take.
    pub(super) fn quad_words(&self) -> u32 {
        if self.integer_dots == 1 { 3 } else { 4 }
    }

    /// The bytes of a row that a team covers in one step.
    pub(super) fn step_bytes(&self) -> u32 {
        let format = self.shape.format;
        (self.lanes * self.run).div_ceil(format.block_len()) * format.block_bytes()
    }

    /// Whether every step of every row starts on a line of 16 bytes.
    pub(super) fn whole_lines(&self) -> bool {
        (self.row_bytes | self.step_bytes()).is_multiple_of(16)
    }

    /// The lines that hold a step of a row.
    pub(super) fn row_lines(&self) -> u32 {
        self.step_bytes().div_ceil(16) + u32::from(!self.whole_lines())
    }

    pub(super) fn round_lines(&self) -> u32 {
        self.teams() * self.unroll * self.row_lines()
    }

    /// The lines that hold a run of a vector: an odd number, so that lanes read from different banks.
    pub(super) fn run_lines(&self) -> u32 {
        (self.run.div_ceil(4) * self.quad_words()).div_ceil(4) | 1
    }

    /// Room for a step of a vector, or for a round of weights and what a decoder loads past its end.
    fn stage_lines(&self) -> u32 {
        (self.lanes * self.run_lines()).max(self.round_lines() + 2)
    }

    /// Floats from the sums of one fold to those of the next.
    pub(super) fn fold_pitch(&self) -> u32 {
        self.fold() + self.fold() / 4
    }

    pub(super) fn memory(&self) -> WorkgroupMemory {
        let folds = self.batch * self.unroll * self.threads / self.fold();
        let memory = match self.is_staged() {
            true => WorkgroupMemory::default().array("w_data", 4, 4 * self.stage_lines()),
            false => return WorkgroupMemory::default().array("quads", 16, (self.batch * self.run.div_ceil(4) * (self.lanes * self.rounds + 1)).max((self.batch * self.unroll).div_ceil(4) * self.threads)).codebook(self.shape.format, self.lookup),
        };
        memory
            .array("posted", 4, folds * self.fold_pitch())
            .array("totals", 4, folds * self.rounds)
            .array("peaks", 4, self.threads)
            .codebook(self.shape.format, self.lookup)
    }

    /// What the kernel takes the address of every row of weights to be a multiple of.
    pub(super) fn weights_alignment(&self) -> u32 {
        1 << self.row_bytes.trailing_zeros().min(4)
    }

    /// The bytes that the kernel loads from a vector at once.
    pub(super) fn x_alignment(&self) -> u32 {
        4 * self.run.min(4)
    }
}

/// The run of `len` elements that uses the most of each word it loads.
fn shape(format: Format, len: u32) -> Run {
    if !format.is_quantized() {
        return Run { format, groups: 1, quads: len / 4 };
    }
    // How many groups have their codes in the same bytes.
    let interleaved = match format {
        Format::Q2_K | Format::Q3_K | Format::Q6_K | Format::TQ2_0 => 4,
        Format::Q4_K | Format::Q5_K => 2,
        _ => 1,
    };
    let groups = (len / 32).max(interleaved.min(len / 8));
    Run { format, groups, quads: len / 4 / groups }
}
