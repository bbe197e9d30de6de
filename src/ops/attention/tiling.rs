//! How either kernel cuts its work, and what both kernels' default rules are made of.

use super::knobs::Knobs;
use crate::Capabilities;

/// Below this many keys, a split is about one tile.
pub(super) const SHORT_CACHE: u32 = 1024;
/// From this many keys up, the walk takes longer than starting and merging workgroups.
pub(super) const LONG_CACHE: u32 = 4096;
/// From this many keys up, only the speed of the walk counts.
pub(super) const VERY_LONG_CACHE: u32 = 16_384;

/// The part of a configuration that both kernels have: how rows and keys are dealt to workgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tiling {
    /// Queries that share each load of K and V: ggml's Q.
    pub q: u32,
    /// Query heads that share each load.
    pub heads: u32,
    /// Threads in a workgroup: a power of two from 32.
    pub threads: u32,
    /// Keys that a workgroup takes in one step: a power of two from 8.
    pub tile: u32,
    /// Keys are split until a dispatch has about this many workgroups.
    pub workgroups: u32,
    /// Workgroups that share out the merge of some rows' splits, within the kernel. With 0, a second
    /// dispatch merges them. More need [`Capabilities::workgroups_wait`](crate::Capabilities).
    pub mergers: u32,
}

impl Tiling {
    /// A tiling whose keys are not split yet.
    pub(super) fn unsplit(q: u32, heads: u32, threads: u32, tile: u32) -> Self {
        Self { q, heads, threads, tile, workgroups: 1, mergers: 0 }
    }

    /// The tiling, if all its knobs are set. Without `mergers` there are none.
    pub(super) fn from_knobs(knobs: &Knobs) -> Option<Self> {
        let unsplit = Self::unsplit(knobs.q?, knobs.heads?, knobs.threads?, knobs.tile?);
        Some(Self { workgroups: knobs.workgroups?, mergers: knobs.mergers.unwrap_or(0), ..unsplit })
    }

    pub(super) fn knobs(&self) -> Knobs {
        Knobs {
            q: Some(self.q),
            heads: Some(self.heads),
            threads: Some(self.threads),
            tile: Some(self.tile),
            workgroups: Some(self.workgroups),
            mergers: Some(self.mergers),
            ..Knobs::default()
        }
    }

    /// The output rows that a workgroup takes.
    pub(super) fn rows(&self) -> u32 {
        self.q * self.heads
    }
}

/// The fewest equal shares of `count` that are each at most `most`: their size.
pub(super) fn even_share(count: u32, most: u32) -> u32 {
    count.div_ceil(count.div_ceil(most.max(1)))
}

/// The knob's value if it is set. Otherwise `preferred`, then its halves down to `least`.
pub(super) fn halving(
    knob: Option<u32>,
    preferred: u32,
    least: u32,
) -> impl Iterator<Item = u32> + Clone {
    let next =
        move |value: &u32| (knob.is_none() && *value > least).then(|| value.div_ceil(2).max(least));
    std::iter::successors(Some(knob.unwrap_or(preferred)), next)
}

/// Workgroups that fill the device, if each core holds `resident` of them.
pub(super) fn fill(capabilities: &Capabilities, resident: u32) -> u32 {
    resident * capabilities.hardware.cores
}
