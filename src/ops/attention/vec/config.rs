//! The vec kernel's configuration, and how the tuner moves it.

use crate::ops::attention::knobs::Knob::{Heads, Ne, Q, Threads, Tile, ValueNe};
use crate::ops::attention::knobs::{Kernel, Knobs, Moves};
use crate::ops::attention::tiling::Tiling;

/// A configuration of the vec kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct VecConfig {
    /// How rows and keys are dealt to workgroups.
    pub tiling: Tiling,
    /// Keys that 32 lanes score at once: ggml's NE. A power of two up to 32.
    pub ne: u32,
    /// Keys whose values 32 lanes sum at once. A power of two up to 32. With 1, more than 32 lanes
    /// share a key if that many would have too few registers for their sums.
    pub value_ne: u32,
}

impl VecConfig {
    /// One workgroup takes this many tiles sooner than their results could be merged.
    pub(in crate::ops::attention) const UNSPLIT_TILES: u32 = 1;

    pub(in crate::ops::attention) const MOVES: Moves = Moves {
        singles: &[Threads, Tile, Ne, ValueNe, Heads, Q],
        pairs: &[
            [Threads, Tile],
            [Threads, Ne],
            [Tile, Ne],
            [Ne, ValueNe],
            [Tile, ValueNe],
            [Threads, ValueNe],
            [Heads, Q],
            [Heads, ValueNe],
        ],
        thirds: &[Ne, ValueNe, Heads],
    };

    pub(in crate::ops::attention) fn from_knobs(knobs: &Knobs) -> Option<Self> {
        Some(Self { tiling: Tiling::from_knobs(knobs)?, ne: knobs.ne?, value_ne: knobs.value_ne? })
    }

    pub(in crate::ops::attention) fn knobs(&self) -> Knobs {
        Knobs {
            kernel: Some(Kernel::Vec),
            ne: Some(self.ne),
            value_ne: Some(self.value_ne),
            ..self.tiling.knobs()
        }
    }
}
