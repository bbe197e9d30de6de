//! Recording one step: new tokens for some sequences, through every layer.

use std::sync::atomic::Ordering::Relaxed;

use super::fate::{Call, Fate, LACKS_A_LAYER};
use super::pool::Move;
use super::tables::tag;
use super::{KvCache, KvLayer};
use crate::error::ensure;
use crate::{Error, Result};

/// A step under way. Give it every layer of its cache, in any order and in any passes that follow.
///
/// Recording replaces the pass's pipeline and its bind group 0.
#[derive(Debug)]
#[must_use = "the new tokens are stored only by `Step::append`"]
pub struct Step<'a> {
    cache: &'a KvCache,
    /// An index into the descriptor's step sizes.
    size: usize,
    /// The longest sequence that takes part.
    keys: u32,
    moves: Vec<Move>,
}

impl KvCache {
    /// Lengthens every sequence by `tokens`, one of the descriptor's step sizes, and records the
    /// dispatch that writes [`KvCache::positions`].
    ///
    /// Submit steps in the order of recording. Any number may share a submit. A sequence with a
    /// step that was dropped, submitted out of order or not given every layer is
    /// [`Error::StepLost`] until it is truncated to the length that the error names.
    ///
    /// After an error, such as that, [`Error::CacheFull`] or [`Error::OutOfPages`], nothing has
    /// changed or been recorded.
    pub fn step(&mut self, pass: &mut wgpu::ComputePass<'_>, tokens: u32) -> Result<Step<'_>> {
        self.begin(pass, tokens, |_| true)
    }

    /// [`KvCache::step`] for only these `sequences`.
    ///
    /// The others keep their rows in [`LayerBuffers`](crate::LayerBuffers): their inputs have no
    /// effect, and their outputs are zeros.
    pub fn step_some(
        &mut self,
        pass: &mut wgpu::ComputePass<'_>,
        sequences: &[u32],
        tokens: u32,
    ) -> Result<Step<'_>> {
        let mut chosen = vec![false; self.lengths().len()];
        for &sequence in sequences {
            chosen[self.index(sequence)?] = true;
        }
        self.begin(pass, tokens, |sequence| chosen[sequence as usize])
    }

    fn begin(
        &mut self,
        pass: &mut wgpu::ComputePass<'_>,
        tokens: u32,
        takes_part: impl Fn(u32) -> bool + Copy,
    ) -> Result<Step<'_>> {
        let size = self.size(tokens)?;
        if self.last_step.owed.load(Relaxed) > 0 {
            self.watch.condemn(&self.last_step, LACKS_A_LAYER);
        }
        let growing = (0..self.desc.sequences).filter(|sequence| takes_part(*sequence));
        self.ledger.check(growing.clone(), self.watch.faults())?;
        let lengths = growing.map(|sequence| (sequence, self.lengths()[sequence as usize]));
        let longest = lengths.max_by_key(|(_, len)| *len);
        let (sequence, keys) = longest.map_or((0, 0), |(sequence, len)| (sequence, len + tokens));
        if keys > self.desc.capacity {
            let capacity = self.desc.capacity;
            return Err(Error::CacheFull { sequence, needed: keys.into(), capacity });
        }

        let layers = self.layers.iter().filter(|layer| layer.strong_count() > 0).count() as u32;
        let fate = Fate::new(self.last_step.serial + 1, layers);
        let (edits, moves) = self.ledger.step(&fate, takes_part, tokens)?;
        self.tables.record(pass, fate.serial, &edits, size, layers);
        self.watch.follow(pass, &fate, Call::Begin);
        self.last_step = fate;
        Ok(Step { cache: self, size, keys, moves })
    }
}

impl Step<'_> {
    /// Records storing the layer's new K and V. That is one dispatch if they have one format and size.
    pub fn append(&self, pass: &mut wgpu::ComputePass<'_>, layer: &KvLayer) -> Result<()> {
        self.check(layer)?;
        let KvCache { context, desc, watch, last_step, .. } = self.cache;
        let tag = tag(last_step.serial);
        for Move { from, to, .. } in &self.moves {
            layer.copies.iter().for_each(|copy| copy.record(pass, from.page, *to, tag));
        }
        let rows = desc.sequences * desc.step_sizes[self.size] * desc.kv_heads;
        for append in &layer.appends {
            append.record(context.capabilities(), pass, rows, tag)?;
        }
        let is_new = layer.appended.swap(last_step.serial, Relaxed) != last_step.serial;
        last_step.owed.fetch_sub(is_new.into(), Relaxed);
        watch.follow(pass, last_step, Call::Append { layer: layer.number });
        Ok(())
    }

    /// Records the new tokens' attention over the layer's keys. It is an error unless
    /// [`Step::append`] has had the layer first.
    pub fn attend(&self, pass: &mut wgpu::ComputePass<'_>, layer: &KvLayer) -> Result<()> {
        self.check(layer)?;
        let KvCache { watch, last_step, .. } = self.cache;
        let appended = layer.appended.load(Relaxed) == last_step.serial;
        ensure(appended, "the layer", "without this step's tokens", "append comes before attend")?;
        layer.attention[self.size].record_gated(pass, self.keys, tag(last_step.serial))?;
        watch.follow(pass, last_step, Call::Attend { layer: layer.number });
        Ok(())
    }

    fn check(&self, layer: &KvLayer) -> Result<()> {
        let own = layer.positions == self.cache.tables.positions;
        ensure(own, "the layer", "from another cache", "a step takes only its own cache's layers")?;
        // An encoder with an earlier part of this step may have been dropped.
        self.cache.last_step.fault().map_or(Ok(()), |_| self.cache.ledger.diagnose())
    }
}
