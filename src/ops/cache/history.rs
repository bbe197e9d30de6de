//! The steps that a sequence's tokens rest on.
//!
//! None is forgotten while a token of it is kept, since the host never learns for sure that it ran.

use std::sync::Arc;

use super::fate::Fate;
use super::pool::{Loan, Pool};
use crate::{Error, Result};

/// A sequence's share of one step.
#[derive(Clone, Debug)]
pub(super) struct Share {
    pub fate: Arc<Fate>,
    /// The sequence that took the step. Its forks inherit the share.
    pub sequence: u32,
    /// The sequence's length before the step.
    pub start: u32,
    /// The page that the step replaced with a copy.
    pub loan: Option<Arc<Loan>>,
    /// The first entry of the sequence's page table that the step may have written.
    pub first_entry: u32,
}

#[derive(Debug, Default)]
pub(super) struct History {
    /// Oldest first. Each rests on all before it.
    shares: Vec<Share>,
    /// The cache's count of faults when none of these was among them.
    cleared: u64,
    /// How many entries of the page table the GPU has right, if these steps run.
    pub entries: u32,
    /// Whether the sequence took part in the cache's last step, and still has a token of it.
    pub continues: bool,
}

impl Share {
    /// The first token that is missing if the step does not run.
    fn first_token(&self) -> u32 {
        let spoiled = self.loan.as_ref().filter(|loan| loan.is_spoiled());
        self.start - spoiled.map_or(0, |loan| loan.rows)
    }
}

impl History {
    /// The step that the last token rests on.
    pub fn last_step(&self) -> Option<u64> {
        self.shares.last().map(|share| share.fate.serial)
    }

    pub fn push(&mut self, share: Share) {
        self.shares.push(share);
        self.continues = true;
    }

    /// [`History::diagnose`], in constant time while the cache's count of `faults` stays the same.
    pub fn check(&mut self, sequence: u32, faults: u64) -> Result<()> {
        if faults != self.cleared {
            self.diagnose(sequence)?;
            self.cleared = faults;
        }
        Ok(())
    }

    /// Fails if the sequence rests on a step that is at fault.
    pub fn diagnose(&self, sequence: u32) -> Result<()> {
        for (index, share) in self.shares.iter().enumerate() {
            if let Some(fault) = share.fate.fault() {
                let len = self.shares[index..].iter().map(Share::first_token).min().unwrap_or(0);
                return Err(Error::StepLost { sequence, len, fault });
            }
        }
        Ok(())
    }

    /// Undoes the steps that `len` tokens do not need, in a way that is right whether or not they
    /// run. Tells whether any of them was not submitted.
    pub fn truncate(&mut self, sequence: u32, len: u32, mut pool: Option<&mut Pool>) -> bool {
        self.continues &= self.shares.last().is_some_and(|share| share.start < len);
        if let Some(pool) = &mut pool {
            pool.truncate(sequence, len);
            self.entries = self.entries.min(pool.table(sequence).len() as u32);
        }
        let kept = self.shares.iter().rposition(|share| share.first_token() < len);
        let kept = kept.map_or(0, |last| last + 1);
        for Share { start, loan, .. } in self.shares[kept..].iter().rev() {
            if let (Some(pool), Some(loan)) = (&mut pool, loan)
                && start - loan.rows < len
            {
                self.entries = self.entries.min(pool.take_back(sequence, loan));
            }
        }
        self.keep(kept)
    }

    /// Becomes a fork of `parent`, whose first `pages` pages it has already. Tells what
    /// [`History::truncate`] does.
    pub fn inherit(&mut self, parent: &Self, pages: u32) -> bool {
        let common = self.common_steps(parent);
        let unsubmitted = self.keep(common);
        let inherited = |share: &Share| Share { first_entry: u32::MAX, ..share.clone() };
        self.shares.extend(parent.shares[common..].iter().map(inherited));
        (self.cleared, self.entries) = (parent.cleared, self.entries.min(pages));
        self.continues = false;
        unsubmitted
    }

    /// How many entries of this sequence's page table the GPU has right, if `other`'s steps run.
    pub fn entries_for(&self, other: &Self) -> u32 {
        self.entries_after(self.common_steps(other))
    }

    /// How many it has right if only the first `steps` are sure to run.
    fn entries_after(&self, steps: usize) -> u32 {
        self.shares[steps..].iter().map(|share| share.first_entry).fold(self.entries, u32::min)
    }

    /// Removes all but the first `steps`. Tells whether any that it removes was not submitted.
    fn keep(&mut self, steps: usize) -> bool {
        self.entries = self.entries_after(steps);
        self.shares.drain(steps..).any(|share| !share.fate.is_submitted())
    }

    /// How many shares the two start with in common. Those that have one have all before it.
    fn common_steps(&self, other: &Self) -> usize {
        let name = |share: &Share| (share.fate.serial, share.sequence);
        let mut pairs = self.shares.iter().zip(&other.shares);
        pairs.rposition(|(own, others)| name(own) == name(others)).map_or(0, |last| last + 1)
    }
}
