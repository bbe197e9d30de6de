//! What both kernels have in common: how a configuration cuts the matrix.

use std::ops::Deref;

use super::{MatvecConfig, MatvecDesc};
use crate::error::{ensure, ensure_range, ensure_within};
use crate::ops::product::Tile;
use crate::ops::runs::Run;
use crate::{Capabilities, Result};

/// The most vectors that a workgroup multiplies by default.
const MAX_BATCH: u32 = 4;
/// The fewest lanes of a team that takes several steps, by default.
pub(super) const MIN_LANES: u32 = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub config: MatvecConfig,
    /// Which elements of a row make up a run.
    pub shape: Run,
    pub row_bytes: u32,
}

impl Deref for Geometry {
    type Target = MatvecConfig;

    fn deref(&self) -> &MatvecConfig {
        &self.config
    }
}

impl Geometry {
    pub fn new(desc: &MatvecDesc, config: MatvecConfig) -> Self {
        let format = desc.format;
        let row_bytes = desc.columns / format.block_len() * format.block_bytes();
        Self { config, shape: Run::new(format, config.run), row_bytes }
    }

    pub fn teams(&self) -> u32 {
        self.threads / self.lanes
    }

    /// Rows that a workgroup multiplies.
    pub fn rows(&self) -> u32 {
        self.teams() * self.unroll * self.rounds
    }

    /// The quads in a run. A single element counts as one.
    pub fn quads(&self) -> u32 {
        self.run.div_ceil(4)
    }

    pub fn tile(&self) -> Tile {
        let MatvecConfig { threads, batch, lanes, .. } = self.config;
        Tile { threads, rows: self.rows(), vectors: batch, lanes, run: self.shape }
    }
}

/// Requires the knobs that both kernels have to be consistent, and to fit the device.
pub(super) fn check(
    capabilities: &Capabilities,
    desc: &MatvecDesc,
    config: &MatvecConfig,
) -> Result<()> {
    let MatvecConfig { batch, run, threads, lanes, unroll, .. } = *config;
    ensure_range("batch", batch, 1..=desc.vectors.into())?;
    ensure_range("run", run, if desc.format.is_quantized() { 8..=64 } else { 1..=32 })?;
    ensure(run.is_power_of_two() && run != 2, "run", run, "must be 1, or a power of two from 4")?;
    ensure(desc.columns.is_multiple_of(run), "run", run, "must divide the columns")?;
    ensure(threads.is_power_of_two(), "threads", threads, "must be a power of two")?;
    ensure_within("a workgroup's thread count", threads, capabilities.max_threads())?;
    ensure_range("lanes", lanes, 1..=threads.into())?;
    ensure(lanes.is_power_of_two(), "lanes", lanes, "must be a power of two")?;
    ensure_range("unroll", unroll, 1..=8)
}

/// How many workgroups share out the vectors by default, and how many vectors each takes.
pub(super) fn batches(desc: &MatvecDesc) -> (u32, u32) {
    let batches = desc.vectors.div_ceil(MAX_BATCH);
    (batches, desc.vectors.div_ceil(batches))
}

/// The longest run, of up to `most` elements, that divides a row.
pub(super) fn longest_run(desc: &MatvecDesc, most: u32) -> u32 {
    let len = 1 << most.ilog2().min(desc.columns.trailing_zeros());
    if len < 4 { 1 } else { len }
}

/// The widest team, of up to `most` lanes, that leaves few of them idle in a row of `runs`.
pub(super) fn widest_team(runs: u32, most: u32) -> u32 {
    let mut lanes = runs.next_power_of_two().min(most);
    while lanes > MIN_LANES && runs.next_multiple_of(lanes) - runs > runs / 6 {
        lanes /= 2;
    }
    lanes
}
