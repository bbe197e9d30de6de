//! Which pages each sequence holds. This is the host's record, and touches no GPU.

use std::collections::HashMap;

use crate::{Error, Paging, Result};

#[derive(Debug)]
pub(super) struct Pool {
    page_len: u32,
    /// Each sequence's pages, in order.
    tables: Vec<Vec<u32>>,
    /// How many sequences hold each page.
    holders: Vec<u32>,
    free: Vec<u32>,
}

/// A page that a sequence has just been given.
#[derive(Debug)]
pub(super) struct Grant {
    pub sequence: u32,
    /// Its place in the sequence's table.
    pub index: u32,
    pub page: u32,
    /// The shared page that it replaces, and must start as a copy of.
    pub replaces: Option<u32>,
}

impl Pool {
    pub fn new(paging: Paging, sequences: u32) -> Self {
        Self {
            page_len: paging.page_len,
            tables: vec![Vec::new(); sequences as usize],
            holders: vec![0; paging.pages as usize],
            free: (0..paging.pages).rev().collect(),
        }
    }

    pub fn free_pages(&self) -> u32 {
        self.free.len() as u32
    }

    /// Gives up the pages that `sequence` does not need for `len` tokens.
    pub fn truncate(&mut self, sequence: u32, len: u32) {
        let kept = len.div_ceil(self.page_len) as usize;
        for page in self.tables[sequence as usize].drain(kept..).rev() {
            self.holders[page as usize] -= 1;
            if self.holders[page as usize] == 0 {
                self.free.push(page);
            }
        }
    }

    /// Gives `child` the pages of `parent`, another sequence, in place of its own.
    pub fn fork(&mut self, parent: u32, child: u32) {
        self.truncate(child, 0);
        self.tables[child as usize] = self.tables[parent as usize].clone();
        for &page in &self.tables[child as usize] {
            self.holders[page as usize] += 1;
        }
    }

    /// Gives each sequence, listed with its length, pages of its own for `tokens` more.
    /// If there are too few, nothing changes.
    pub fn grow(
        &mut self,
        growing: impl Iterator<Item = (u32, u32)>,
        tokens: u32,
    ) -> Result<Vec<Grant>> {
        // The last holder of a shared page keeps it, so count those who leave before it.
        let mut leavers = HashMap::<u32, u32>::new();
        let mut wanted = Vec::new();
        for (sequence, len) in growing {
            let table = &self.tables[sequence as usize];
            let open = len / self.page_len;
            if let Some(&page) = table.get(open as usize)
                && self.holders[page as usize] > 1 + leavers.get(&page).unwrap_or(&0)
            {
                *leavers.entry(page).or_default() += 1;
                wanted.push((sequence, open, Some(page)));
            }
            let added = table.len() as u32..(len + tokens).div_ceil(self.page_len);
            wanted.extend(added.map(|index| (sequence, index, None)));
        }
        let shortage = Error::OutOfPages { needed: wanted.len() as u64, free: self.free_pages() };
        let left = self.free.len().checked_sub(wanted.len()).ok_or(shortage)?;

        let pages = self.free.drain(left..).rev();
        let grants = wanted.into_iter().zip(pages).map(|((sequence, index, replaces), page)| {
            let table = &mut self.tables[sequence as usize];
            if let Some(shared) = replaces {
                self.holders[shared as usize] -= 1;
                table.pop();
            }
            table.push(page);
            self.holders[page as usize] = 1;
            Grant { sequence, index, page, replaces }
        });
        Ok(grants.collect())
    }
}
