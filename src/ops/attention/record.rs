//! Recording bound attention: only arithmetic on the key count, and the dispatches.

use super::config::Config;
use super::merge::BoundMergePart;
use crate::error::ensure_range;
use crate::gpu::{Dispatch, begin_pass};
use crate::{AttentionDesc, Result};

/// Attention bound to its buffers.
///
/// Recording creates nothing, submits nothing and waits for nothing. Any number of recordings, with
/// different key counts, may share one submit.
#[derive(Clone, Debug)]
pub struct BoundAttention {
    pub(super) desc: AttentionDesc,
    pub(super) stages: Vec<BoundStage>,
}

#[derive(Clone, Debug)]
pub(super) struct BoundStage {
    pub from_keys: u32,
    pub config: Config,
    pub jobs: Vec<BoundJob>,
}

/// The two ways to compute some output rows. At least one is there.
#[derive(Clone, Debug)]
pub(super) struct BoundJob {
    /// The grid's x and z.
    pub row_groups: [u32; 2],
    /// The most for the grid's y.
    pub most_splits: u32,
    /// The first slot of each piece.
    pub piece_starts: Vec<u32>,
    /// One dispatch that takes all keys of the first piece, and writes the output. Without
    /// `splitting`, it merges its own splits.
    pub whole: Option<Dispatch>,
    pub splitting: Option<Splitting>,
}

/// A dispatch for each piece that writes partial results, and one that merges them.
#[derive(Clone, Debug)]
pub(super) struct Splitting {
    pub pieces: Vec<Dispatch>,
    pub merge: BoundMergePart,
}

impl BoundAttention {
    /// Records attention over the first `keys` keys, at most the descriptor's.
    ///
    /// With per-sequence lengths, `keys` is a bound on them, and the closer the faster.
    /// The pass's pipeline and its bind group 0 are replaced.
    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>, keys: u32) -> Result<()> {
        self.visit(keys, |dispatch, number, grid| dispatch.record(pass, [number], grid))
    }

    /// [`BoundAttention::record`] behind a [`Gate`](super::Gate), which opens for the step with `tag`.
    pub(crate) fn record_gated(
        &self,
        pass: &mut wgpu::ComputePass<'_>,
        keys: u32,
        tag: u32,
    ) -> Result<()> {
        self.visit_with(keys, tag, |dispatch, number, grid| dispatch.record(pass, [number], grid))
    }

    /// [`BoundAttention::record`] in a pass of its own.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder, keys: u32) -> Result<()> {
        self.record(&mut begin_pass(encoder), keys)
    }

    /// Calls `each` with every dispatch, its recorded number and its grid.
    pub(crate) fn visit(
        &self,
        keys: u32,
        each: impl FnMut(&Dispatch, u32, [u32; 3]),
    ) -> Result<()> {
        self.visit_with(keys, keys, each)
    }

    /// The attention kernel's recorded number is `number`.
    fn visit_with(
        &self,
        keys: u32,
        number: u32,
        mut each: impl FnMut(&Dispatch, u32, [u32; 3]),
    ) -> Result<()> {
        ensure_range("the key count", keys, 0..=self.desc.keys.into())?;
        let visible = self.desc.visible_keys(keys);
        let stage =
            &self.stages[self.stages.partition_point(|stage| stage.from_keys <= visible) - 1];
        // A window seldom starts where a tile does.
        let tiles = visible.div_ceil(stage.config.tile) + u32::from(visible < keys);
        for job in &stage.jobs {
            let [x, z] = job.row_groups;
            let pieces = match self.desc.paging {
                Some(_) => job.piece_starts.len(),
                None => job.piece_starts.partition_point(|start| *start < keys).max(1),
            };
            let alone = job.splitting.is_none();
            let splits = splits(&stage.config, tiles, job.most_splits, alone);
            if let Some(whole) =
                job.whole.as_ref().filter(|_| alone || (pieces == 1 && splits == 1))
            {
                each(whole, number, [x, splits, z]);
            } else if let Some(splitting) = &job.splitting {
                for piece in &splitting.pieces[..pieces] {
                    each(piece, number, [x, splits, z]);
                }
                each(&splitting.merge.dispatch, splits * pieces as u32, splitting.merge.grid);
            }
        }
        Ok(())
    }
}

/// The fewest workgroups for a group of rows that are as quick as `most` would be.
/// `alone` is whether no merge dispatch follows.
fn splits(config: &Config, tiles: u32, most: u32, alone: bool) -> u32 {
    if tiles <= config.unsplit_tiles() {
        1
    } else if alone && tiles < config.mergers {
        most.min(tiles + config.mergers)
    } else {
        tiles.div_ceil(tiles.div_ceil(most))
    }
}
