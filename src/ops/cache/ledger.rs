//! The host's record of every sequence, and the edits that bring the GPU's tables up to it.
//!
//! A step may never run, so a later one relies on it only for a sequence that keeps some of its
//! tokens, and so needs it anyway. Every other sequence that takes part is stated afresh.

use std::sync::Arc;

use super::KvCacheDesc;
use super::fate::Fate;
use super::history::{History, Share};
use super::pool::{Move, Pool};
use super::tables::{Edit, Need};
use crate::Result;

#[derive(Debug)]
pub(super) struct Ledger {
    pub lengths: Vec<u32>,
    pub pool: Option<Pool>,
    page_len: Option<u32>,
    histories: Vec<History>,
    /// The length that the last step left each sequence with, if it took part.
    stepped_to: Vec<Option<u32>>,
    /// Whether the GPU may have lost track of who takes part, since a step may have gone missing.
    restate: bool,
}

impl Ledger {
    pub fn new(desc: &KvCacheDesc) -> Self {
        let sequences = desc.sequences as usize;
        Self {
            lengths: vec![0; sequences],
            pool: desc.paging.map(|paging| Pool::new(paging, desc.sequences)),
            page_len: desc.paging.map(|paging| paging.page_len),
            histories: (0..sequences).map(|_| History::default()).collect(),
            stepped_to: vec![None; sequences],
            restate: false,
        }
    }

    pub fn truncate(&mut self, sequence: u32, len: u32) {
        let index = sequence as usize;
        self.lengths[index] = len.min(self.lengths[index]);
        self.restate |=
            self.histories[index].truncate(sequence, self.lengths[index], self.pool.as_mut());
    }

    /// Does nothing unless the two differ, and the cache is paged.
    pub fn fork(&mut self, parent: u32, child: u32) {
        let (from, to) = (parent as usize, child as usize);
        let (Some(pool), Ok([source, history])) =
            (&mut self.pool, self.histories.get_disjoint_mut([from, to]))
        else {
            return;
        };
        self.restate |= history.inherit(source, pool.common(parent, child));
        pool.truncate(child, 0);
        pool.fork(parent, child);
        self.lengths[to] = self.lengths[from];
    }

    /// Fails if a sequence of the last step rests on a step that is at fault.
    pub fn diagnose(&self) -> Result<()> {
        let all = (0..).zip(&self.histories);
        all.filter(|(_, history)| history.continues)
            .try_for_each(|(sequence, history)| history.diagnose(sequence))
    }

    /// Fails if one of `sequences` rests on a step that is among the cache's `faults`.
    pub fn check(&mut self, mut sequences: impl Iterator<Item = u32>, faults: u64) -> Result<()> {
        sequences.try_for_each(|sequence| self.histories[sequence as usize].check(sequence, faults))
    }

    /// Lengthens the sequences that take part by `tokens`. Gives what the step must change in the
    /// tables, and the pages that it must copy. After an error nothing has changed.
    pub fn step(
        &mut self,
        fate: &Arc<Fate>,
        takes_part: impl Fn(u32) -> bool + Copy,
        tokens: u32,
    ) -> Result<(Vec<Edit>, Vec<Move>)> {
        let growing = (0..self.lengths.len() as u32).filter(move |sequence| takes_part(*sequence));
        let mut edits = self.roll_call(fate.serial, takes_part);
        let mut moves = Vec::new();
        if let Some(pool) = &mut self.pool {
            let lengths =
                growing.clone().map(|sequence| (sequence, self.lengths[sequence as usize]));
            moves = pool.grow(lengths, tokens)?;
        }
        for moved in &moves {
            let history = &mut self.histories[moved.sequence as usize];
            history.entries = history.entries.min(moved.index);
        }
        for sequence in growing {
            self.send_pages(sequence, &mut edits);
        }

        let mut moved = moves.iter().peekable();
        for (sequence, history) in (0..).zip(&mut self.histories) {
            let len = &mut self.lengths[sequence as usize];
            history.continues = false;
            if takes_part(sequence) {
                let loan = moved.next_if(|moved| moved.sequence == sequence);
                let loan = loan.map(|moved| moved.from.clone());
                let first_entry = history.entries;
                history.push(Share {
                    fate: fate.clone(),
                    sequence,
                    start: *len,
                    loan,
                    first_entry,
                });
                history.entries =
                    self.pool.as_ref().map_or(0, |pool| pool.table(sequence).len() as u32);
                *len += tokens;
            }
            self.stepped_to[sequence as usize] = history.continues.then_some(*len);
        }
        self.restate = false;
        Ok((edits, moves))
    }

    /// The edits that tell the GPU who takes part in step `serial`, and from which position.
    fn roll_call(&self, serial: u64, takes_part: impl Fn(u32) -> bool) -> Vec<Edit> {
        let mut all = (0..).zip(&self.histories);
        let clear = self.restate
            || !all.any(|(sequence, history)| history.continues && takes_part(sequence));
        let mut edits = Vec::from_iter(clear.then_some(Edit::Clear));
        for (sequence, history) in (0..).zip(&self.histories) {
            let (len, before) =
                (self.lengths[sequence as usize], self.stepped_to[sequence as usize]);
            if !takes_part(sequence) {
                edits.extend((!clear && before.is_some()).then_some(Edit::Leave { sequence }));
            } else if clear || !history.continues {
                let page = || {
                    let index = (len - 1) / self.page_len?;
                    Some(self.pool.as_ref()?.table(sequence)[index as usize])
                };
                let needs =
                    history.last_step().map(|last| Need { age: serial - last, page: page() });
                edits.push(Edit::Join { sequence, len, needs });
            } else if before != Some(len) {
                edits.push(Edit::Shorten { sequence, len });
            }
        }
        edits
    }

    /// Adds the edits that complete the GPU's copy of a sequence's page table.
    ///
    /// Another sequence's table stands in for as many entries as it is sure to have right. The
    /// step changes none of those, so the order of sequences does not matter.
    fn send_pages(&self, sequence: u32, edits: &mut Vec<Edit>) {
        let Some(pool) = &self.pool else { return };
        let history = &self.histories[sequence as usize];
        let mut known = history.entries;
        let offers = pool.sharers(sequence, known).map(|other| {
            let sure = self.histories[other as usize].entries_for(history);
            (sure.min(pool.common(sequence, other)), other)
        });
        if let Some((entries, from)) = offers.max().filter(|(entries, _)| *entries > known) {
            edits.push(Edit::CopyPages { from, to: sequence, first: known });
            known = entries;
        }
        let rest = (known..).zip(&pool.table(sequence)[known as usize..]);
        edits.extend(rest.map(|(index, &page)| Edit::SetPage { sequence, index, page }));
    }
}
