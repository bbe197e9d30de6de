//! The matrix kernel's configuration, and how the tuner moves it.

use crate::ops::attention::knobs::Knob::{DimGroups, FetchBlocks, Heads, Q, Threads, Tile};
use crate::ops::attention::knobs::{Kernel, Knobs, Moves};
use crate::ops::attention::tiling::Tiling;

/// A configuration of the matrix kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatrixConfig {
    /// How rows and keys are dealt to workgroups.
    pub tiling: Tiling,
    /// Groups of subgroups that share out the dimensions of a dot product. A power of two up to 32.
    pub dim_groups: u32,
    /// Quantized blocks that a thread fetches at once. A power of two up to 32.
    pub fetch_blocks: u32,
}

impl MatrixConfig {
    /// One workgroup takes this many tiles sooner than their results could be merged.
    pub(in crate::ops::attention) const UNSPLIT_TILES: u32 = 3;

    pub(in crate::ops::attention) const MOVES: Moves = Moves {
        singles: &[Threads, Tile, DimGroups, FetchBlocks, Heads, Q],
        pairs: &[
            [Threads, Tile],
            [Threads, DimGroups],
            [Tile, DimGroups],
            [DimGroups, FetchBlocks],
            [Tile, FetchBlocks],
            [Threads, FetchBlocks],
            [Heads, Q],
        ],
        thirds: &[DimGroups, FetchBlocks, Heads],
    };

    pub(in crate::ops::attention) fn from_knobs(knobs: &Knobs) -> Option<Self> {
        Some(Self {
            tiling: Tiling::from_knobs(knobs)?,
            dim_groups: knobs.dim_groups?,
            fetch_blocks: knobs.fetch_blocks?,
        })
    }

    pub(in crate::ops::attention) fn knobs(&self) -> Knobs {
        Knobs {
            kernel: Some(Kernel::Matrix),
            dim_groups: Some(self.dim_groups),
            fetch_blocks: Some(self.fetch_blocks),
            ..self.tiling.knobs()
        }
    }
}
