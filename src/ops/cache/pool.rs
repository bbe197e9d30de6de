//! Which pages each sequence holds. This is the host's record, and touches no GPU.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crate::{Error, Paging, Result};

#[derive(Debug)]
pub(super) struct Pool {
    page_len: u32,
    /// Each sequence's pages, in order.
    tables: Vec<Vec<u32>>,
    /// How many sequences hold each page.
    holders: Vec<u32>,
    /// Pages are taken from the back. Those on loan wait at the front.
    free: VecDeque<u32>,
    loans: HashMap<u32, Vec<Weak<Loan>>>,
}

/// The first rows of a page that a sequence has left for a copy, and needs back if the step that
/// copies them never runs.
///
/// A loan takes no page from anyone. The pool writes over its rows only if it has no other room.
#[derive(Debug)]
pub(super) struct Loan {
    pub page: u32,
    pub rows: u32,
    spoiled: AtomicBool,
}

/// A page that must start as a copy of the one that it replaces.
#[derive(Debug)]
pub(super) struct Move {
    pub sequence: u32,
    /// Its place in the sequence's table.
    pub index: u32,
    pub from: Arc<Loan>,
    pub to: u32,
}

impl Loan {
    /// Whether a step that writes over the rows has been recorded.
    pub fn is_spoiled(&self) -> bool {
        self.spoiled.load(Relaxed)
    }
}

impl Pool {
    pub fn new(paging: Paging, sequences: u32) -> Self {
        Self {
            page_len: paging.page_len,
            tables: vec![Vec::new(); sequences as usize],
            holders: vec![0; paging.pages as usize],
            free: (0..paging.pages).rev().collect(),
            loans: HashMap::new(),
        }
    }

    pub fn free_pages(&self) -> u32 {
        self.free.len() as u32
    }

    pub fn table(&self, sequence: u32) -> &[u32] {
        &self.tables[sequence as usize]
    }

    /// How many pages two sequences start with in common.
    pub fn common(&self, a: u32, b: u32) -> u32 {
        self.table(a).iter().zip(self.table(b)).take_while(|(a, b)| a == b).count() as u32
    }

    /// The other sequences that have the same page as `sequence` at `index`.
    pub fn sharers(&self, sequence: u32, index: u32) -> impl Iterator<Item = u32> {
        let page = self.table(sequence).get(index as usize);
        let shared = page.is_some_and(|page| self.holders[*page as usize] > 1);
        (0..if shared { self.tables.len() as u32 } else { 0 }).filter(move |other| {
            *other != sequence && self.table(*other).get(index as usize) == page
        })
    }

    /// Gives up the pages that `sequence` does not need for `len` tokens.
    pub fn truncate(&mut self, sequence: u32, len: u32) {
        let kept = len.div_ceil(self.page_len) as usize;
        for page in self.tables[sequence as usize].split_off(kept).into_iter().rev() {
            self.release(page);
        }
    }

    /// Gives `child`, which has no pages, those of `parent`.
    pub fn fork(&mut self, parent: u32, child: u32) {
        self.tables[child as usize] = self.tables[parent as usize].clone();
        for &page in &self.tables[child as usize] {
            self.holders[page as usize] += 1;
        }
    }

    /// Replaces the last page of `sequence` with the one that it was copied from. Gives its index.
    pub fn take_back(&mut self, sequence: u32, loan: &Loan) -> u32 {
        if self.holders[loan.page as usize] == 0 {
            self.free.retain(|page| *page != loan.page);
        }
        self.holders[loan.page as usize] += 1;
        let index = self.table(sequence).len() - 1;
        let copy = std::mem::replace(&mut self.tables[sequence as usize][index], loan.page);
        self.release(copy);
        index as u32
    }

    /// Gives each sequence, listed with its length, pages of its own for `tokens` more.
    /// If there are too few, nothing changes. The moves are in the order of their sequences.
    pub fn grow(
        &mut self,
        growing: impl Iterator<Item = (u32, u32)> + Clone,
        tokens: u32,
    ) -> Result<Vec<Move>> {
        let page_len = self.page_len;
        let pages_for = |len: u32| len.div_ceil(page_len) as usize;
        let added = growing.clone().map(|(_, len)| pages_for(len + tokens) - pages_for(len));

        // The last holder of a shared page keeps it. That is the longest, which writes over no
        // row that another has left.
        let mut contested = Vec::from_iter(growing.clone().filter_map(|(sequence, len)| {
            let (page, rows) =
                (*self.table(sequence).get((len / page_len) as usize)?, len % page_len);
            let contested = self.holders[page as usize] > 1 || self.is_lent(page, rows);
            contested.then_some((page, rows, sequence))
        }));
        contested.sort_unstable();
        let (mut leavers, mut keepers) = (Vec::new(), Vec::new());
        for group in contested.chunk_by(|a, b| a.0 == b.0) {
            let leaving = group.len().min(self.holders[group[0].0 as usize] as usize - 1);
            leavers.extend(&group[..leaving]);
            keepers.extend(&group[leaving..]);
        }
        let needed = added.sum::<usize>() + leavers.len();
        let shortage = Error::OutOfPages { needed: needed as u64, free: self.free_pages() };
        let mut spare = self.free.len().checked_sub(needed).ok_or(shortage)?;

        // A keeper that would write over lent rows moves too if it can, which frees its page.
        for (page, rows, sequence) in keepers {
            if self.is_lent(page, rows) && spare > 0 && !self.is_lent(self.free[spare - 1], 0) {
                spare -= 1;
                leavers.push((page, rows, sequence));
            } else {
                self.spoil(page, rows);
            }
        }
        leavers.sort_unstable_by_key(|(.., sequence)| *sequence);
        let moves = Vec::from_iter(leavers.into_iter().map(|(page, rows, sequence)| {
            let (index, to) = (self.table(sequence).len() - 1, self.take());
            self.tables[sequence as usize][index] = to;
            Move { sequence, index: index as u32, from: self.lend(page, rows), to }
        }));
        for (sequence, len) in growing {
            for _ in pages_for(len)..pages_for(len + tokens) {
                let page = self.take();
                self.tables[sequence as usize].push(page);
            }
        }
        // Only now, so that the step is not given a page that it copies from.
        moves.iter().for_each(|moved| self.release(moved.from.page));
        Ok(moves)
    }

    fn take(&mut self) -> u32 {
        let page = self.free.pop_back().expect("`grow` has counted the free pages");
        self.spoil(page, 0);
        self.holders[page as usize] = 1;
        page
    }

    fn release(&mut self, page: u32) {
        self.holders[page as usize] -= 1;
        match self.holders[page as usize] {
            0 if self.is_lent(page, 0) => self.free.push_front(page),
            0 => self.free.push_back(page),
            _ => {}
        }
    }

    fn lend(&mut self, page: u32, rows: u32) -> Arc<Loan> {
        let loan = Arc::new(Loan { page, rows, spoiled: AtomicBool::new(false) });
        let loans = self.loans.entry(page).or_default();
        loans.retain(|loan| loan.strong_count() > 0);
        loans.push(Arc::downgrade(&loan));
        loan
    }

    /// The loans that writing to `page` from `row` on would spoil.
    fn loans(&self, page: u32, row: u32) -> impl Iterator<Item = Arc<Loan>> {
        let loans = self.loans.get(&page).into_iter().flatten().filter_map(Weak::upgrade);
        loans.filter(move |loan| loan.rows > row && !loan.is_spoiled())
    }

    fn is_lent(&self, page: u32, row: u32) -> bool {
        self.loans(page, row).next().is_some()
    }

    fn spoil(&self, page: u32, row: u32) {
        self.loans(page, row).for_each(|loan| loan.spoiled.store(true, Relaxed));
    }
}
