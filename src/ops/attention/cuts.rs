//! Cutting a problem into parts whose operands each fit one binding.
//!
//! A *job* is a box of queries, heads and sequences, and owns those output rows. Its *pieces* are
//! ranges of cache slots, whose results are merged.

use std::ops::Range;

use crate::gpu::Window;
use crate::problem::Operand;
use crate::{Capabilities, Error, Region, Result};

/// The axes of a [`Part`].
pub(super) const QUERIES: usize = 0;
pub(super) const HEADS: usize = 1;
pub(super) const SEQUENCES: usize = 2;
pub(super) const SLOTS: usize = 3;

/// A range of each axis.
pub(super) type Part = [Range<u32>; 4];

/// How an operand's rows, heads and sequences follow from a part's.
#[derive(Clone, Copy)]
pub(super) enum Indexing {
    /// By query, head and sequence, each modulo the operand's own count.
    Rows,
    /// By slot, by KV head with this many query heads each, and by sequence.
    Cache { group: u32 },
}

/// An operand with its bytes.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub operand: &'a Operand,
    pub region: &'a Region,
    pub indexing: Indexing,
}

pub(super) struct Job {
    pub part: Part,
    /// In ascending order, and never none.
    pub pieces: Vec<Range<u32>>,
}

impl Placed<'_> {
    /// The part's axis behind each of the operand's.
    fn axes(&self) -> [usize; 3] {
        match self.indexing {
            Indexing::Rows => [QUERIES, HEADS, SEQUENCES],
            Indexing::Cache { .. } => [SLOTS, HEADS, SEQUENCES],
        }
    }

    /// The first and last index that `part` touches on the operand's dimension `dimension`.
    fn touched(&self, part: &Part, dimension: usize) -> (u32, u32) {
        let (range, count) = (&part[self.axes()[dimension]], self.operand.counts[dimension]);
        let (first, last) = match self.indexing {
            Indexing::Cache { group } if dimension == 1 => {
                (range.start / group, (range.end - 1) / group)
            }
            _ => (range.start, range.end - 1),
        };
        if first / count == last / count { (first % count, last % count) } else { (0, count - 1) }
    }

    /// The bytes from the first row that `part` touches to the end of the last.
    pub fn span(&self, part: &Part) -> Range<u64> {
        let ends = [0, 1, 2].map(|dimension| self.touched(part, dimension));
        let offset = |index| self.operand.offset(index);
        offset(ends.map(|(first, _)| first))
            ..offset(ends.map(|(_, last)| last)) + self.operand.row_bytes
    }

    pub fn window(&self, capabilities: &Capabilities, part: &Part) -> Result<Window> {
        self.region.window(capabilities, self.operand.name, self.span(part))
    }

    fn fits(&self, capabilities: &Capabilities, part: &Part) -> bool {
        let span = self.span(part);
        span.end - span.start <= self.region.reach(capabilities, span.start)
    }

    /// If the operand does not fit: the axis of its longest stride, and where to cut that.
    fn cut(&self, capabilities: &Capabilities, part: &Part) -> Result<Option<(usize, u32)>> {
        if self.fits(capabilities, part) {
            return Ok(None);
        }
        let is_single = |part: &Part, dimension| matches!(self.touched(part, dimension), (first, last) if first == last);
        let dimension = (0..3)
            .filter(|dimension| !is_single(part, *dimension))
            .max_by_key(|dimension| self.operand.strides[*dimension])
            .ok_or(Error::SplitRow { what: self.operand.name, offset: self.span(part).start })?;
        let axis = self.axes()[dimension];
        // The longest start of the axis that fits, or that cannot be cut further along it.
        let (mut good, mut bad) = (part[axis].start + 1, part[axis].end);
        while good + 1 < bad {
            let middle = good.midpoint(bad);
            let [start, _] = split(part, axis, middle);
            *(if is_single(&start, dimension) || self.fits(capabilities, &start) {
                &mut good
            } else {
                &mut bad
            }) = middle;
        }
        Ok(Some((axis, good)))
    }
}

/// The output rows of a part.
pub(super) fn rows(part: &Part) -> u64 {
    part[..SLOTS].iter().map(|range| range.len() as u64).product()
}

fn split(part: &Part, axis: usize, at: u32) -> [Part; 2] {
    let [mut before, mut after] = [part.clone(), part.clone()];
    (before[axis].end, after[axis].start) = (at, at);
    [before, after]
}

/// Cuts `whole` until every operand fits. A job is halved for as long as `excess` names an axis of it.
pub(super) fn jobs(
    capabilities: &Capabilities,
    operands: &[Placed<'_>],
    whole: Part,
    excess: impl Fn(&Job) -> Option<usize>,
) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    let mut pending = vec![whole];
    while let Some(part) = pending.pop() {
        let (axis, at) = match pieces(capabilities, operands, &part)? {
            Ok(pieces) => {
                let job = Job { part: part.clone(), pieces };
                let Some(axis) = excess(&job) else {
                    jobs.push(job);
                    continue;
                };
                (axis, part[axis].start.midpoint(part[axis].end))
            }
            Err(cut) => cut,
        };
        pending.extend(split(&part, axis, at).into_iter().rev());
    }
    Ok(jobs)
}

/// Either the ranges of slots over which every operand fits, or a cut on another axis that must come first.
type Pieces = std::result::Result<Vec<Range<u32>>, (usize, u32)>;

fn pieces(capabilities: &Capabilities, operands: &[Placed<'_>], part: &Part) -> Result<Pieces> {
    let mut pieces = Vec::new();
    let mut piece = part.clone();
    loop {
        for operand in operands {
            while let Some((axis, at)) = operand.cut(capabilities, &piece)? {
                if axis != SLOTS {
                    return Ok(Err((axis, at)));
                }
                piece[SLOTS].end = at;
            }
        }
        pieces.push(piece[SLOTS].clone());
        piece[SLOTS] = piece[SLOTS].end..part[SLOTS].end;
        if piece[SLOTS].is_empty() {
            return Ok(Ok(pieces));
        }
    }
}
