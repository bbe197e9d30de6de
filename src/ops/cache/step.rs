//! Recording one step: new tokens for some sequences, through every layer.

use super::pool::Grant;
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
    grants: Vec<Grant>,
}

impl KvCache {
    /// Lengthens every sequence by `tokens`, one of the descriptor's step sizes, and records the
    /// dispatch that writes [`KvCache::positions`].
    ///
    /// Submit every step, in the order of recording. Any number may share a submit. After an error,
    /// such as [`Error::CacheFull`] or [`Error::OutOfPages`], nothing has changed or been recorded.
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
        let mut chosen = vec![false; self.lengths.len()];
        for &sequence in sequences {
            chosen[self.index(sequence)?] = true;
        }
        self.begin(pass, tokens, |sequence| chosen[sequence as usize])
    }

    fn begin(
        &mut self,
        pass: &mut wgpu::ComputePass<'_>,
        tokens: u32,
        takes_part: impl Fn(u32) -> bool,
    ) -> Result<Step<'_>> {
        let size = self.size(tokens)?;
        let all = (0..).zip(self.lengths.iter().copied());
        let growing = all.clone().filter(|(sequence, _)| takes_part(*sequence));
        let longest = growing.clone().max_by_key(|(_, len)| *len);
        let (sequence, keys) = longest.map_or((0, 0), |(sequence, len)| (sequence, len + tokens));
        if keys > self.desc.capacity {
            let capacity = self.desc.capacity;
            return Err(Error::CacheFull { sequence, needed: keys.into(), capacity });
        }
        let grants = self.pool.as_mut().map(|pool| pool.grow(growing, tokens));
        let grants = grants.transpose()?.unwrap_or_default();

        let sequences = all.map(|(sequence, len)| (len, takes_part(sequence)));
        self.tables.record(pass, sequences, &grants, tokens);
        for (_, len) in (0..).zip(&mut self.lengths).filter(|(sequence, _)| takes_part(*sequence)) {
            *len += tokens;
        }
        Ok(Step { cache: self, size, keys, grants })
    }
}

impl Step<'_> {
    /// Records storing the layer's new K and V. That is one dispatch if they have one format and size.
    pub fn append(&self, pass: &mut wgpu::ComputePass<'_>, layer: &KvLayer) -> Result<()> {
        self.check(layer)?;
        for grant in &self.grants {
            if let Some(shared) = grant.replaces {
                layer.copies.iter().for_each(|copy| copy.record(pass, shared, grant.page));
            }
        }
        let KvCache { context, desc, .. } = self.cache;
        let rows = desc.sequences * desc.step_sizes[self.size] * desc.kv_heads;
        layer
            .appends
            .iter()
            .try_for_each(|append| append.record(context.capabilities(), pass, rows))
    }

    /// Records the new tokens' attention over the layer's keys. Call [`Step::append`] first.
    pub fn attend(&self, pass: &mut wgpu::ComputePass<'_>, layer: &KvLayer) -> Result<()> {
        self.check(layer)?;
        layer.attention[self.size].record(pass, self.keys)
    }

    fn check(&self, layer: &KvLayer) -> Result<()> {
        let own = layer.positions == self.cache.tables.positions;
        ensure(own, "the layer", "from another cache", "a step takes only its own cache's layers")
    }
}
