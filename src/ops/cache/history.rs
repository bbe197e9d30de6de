//! The steps that a sequence's tokens rest on, for as long as they may turn out not to have run.

use std::collections::VecDeque;
use std::sync::Arc;

use super::fate::{Fate, Watch};
use super::pool::{Loan, Pool};
use crate::{Error, Result};

/// A sequence's share of one step.
#[derive(Clone, Debug)]
pub(super) struct Share {
    pub fate: Arc<Fate>,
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
    shares: VecDeque<Share>,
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
    /// The step that the last token rests on, unless it has been forgotten.
    pub fn last_step(&self) -> Option<u64> {
        self.shares.back().map(|share| share.fate.serial)
    }

    /// Adds a step, and forgets those that are known to have run.
    ///
    /// They are kept until now because wgpu also reports a submit that it refused as done.
    pub fn push(&mut self, share: Share) {
        while self.shares.front().is_some_and(|share| share.fate.is_settled()) {
            self.shares.pop_front();
        }
        self.shares.push_back(share);
        self.continues = true;
    }

    /// [`History::diagnose`], in constant time while no step of the cache is newly at fault.
    pub fn check(&mut self, sequence: u32, watch: &Watch) -> Result<()> {
        if let Some(oldest) = self.shares.iter().find(|share| !share.fate.is_settled()) {
            watch.give_up_if_skipped(&oldest.fate);
        }
        let faults = watch.faults();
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
                let len = self.shares.range(index..).map(Share::first_token).min().unwrap_or(0);
                return Err(Error::StepLost { sequence, len, fault });
            }
        }
        Ok(())
    }

    /// Undoes the steps that `len` tokens do not need, in a way that is right whether or not they
    /// run. Tells whether any of them may not have.
    pub fn truncate(&mut self, sequence: u32, len: u32, mut pool: Option<&mut Pool>) -> bool {
        self.continues &= self.shares.back().is_some_and(|share| share.start < len);
        if let Some(pool) = &mut pool {
            pool.truncate(sequence, len);
            self.entries = self.entries.min(pool.table(sequence).len() as u32);
        }
        let mut unsettled = false;
        while self.shares.back().is_some_and(|share| share.first_token() >= len) {
            let Some(Share { fate, start, loan, first_entry }) = self.shares.pop_back() else {
                break;
            };
            unsettled |= !fate.is_settled();
            self.entries = self.entries.min(first_entry);
            if let (Some(pool), Some(loan)) = (&mut pool, loan)
                && start - loan.rows < len
            {
                self.entries = self.entries.min(pool.take_back(sequence, &loan));
            }
        }
        unsettled
    }

    /// The history of a fork of this sequence that replaces `old`, whose first `common` pages are
    /// the same.
    pub fn fork(&self, old: &Self, common: u32) -> Self {
        let inherited = |share: &Share| Share { first_entry: u32::MAX, ..share.clone() };
        let written = old.shares.iter().map(|share| share.first_entry);
        Self {
            shares: self.shares.iter().map(inherited).collect(),
            cleared: self.cleared,
            entries: written.fold(old.entries.min(common), u32::min),
            continues: false,
        }
    }

    /// How many entries of this sequence's page table the GPU has right, if `other`'s steps run.
    pub fn entries_for(&self, other: &Self) -> u32 {
        let is_sure = |share: &&Share| {
            let serial = |share: &Share| share.fate.serial;
            share.fate.is_settled()
                || other.shares.binary_search_by_key(&share.fate.serial, serial).is_ok()
        };
        let unsure = self.shares.iter().skip_while(is_sure);
        unsure.map(|share| share.first_entry).fold(self.entries, u32::min)
    }
}
