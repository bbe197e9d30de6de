//! What the tuner finds, and what it tells its caller.

use std::time::Duration;

use crate::tuning::{Config, Entry, Profile, Shape};

/// What the tuner tells its caller. `S` is a shape and `C` a configuration: by default, attention's.
#[derive(Debug)]
#[non_exhaustive]
pub enum Progress<'a, S = Shape, C = Config> {
    /// The search goes on.
    Searching {
        /// The shape in hand.
        shape: &'a S,
        /// The kernels compiled for it so far.
        kernels: usize,
        /// The time spent of the budget.
        elapsed: Duration,
    },
    /// A shape is done. One that has no cells may get a second turn.
    Tuned {
        /// The shape.
        shape: &'a S,
        /// The buckets that there was time to measure.
        cells: &'a [TunedCell<C>],
    },
    /// That shape's entries alone. Saving them now, through [`Profile::merge`], lets a sweep resume
    /// after an interruption.
    Entries(&'a Profile),
}

impl<S, C> Copy for Progress<'_, S, C> {}

impl<S, C> Clone for Progress<'_, S, C> {
    fn clone(&self) -> Self {
        *self
    }
}

/// The outcome for one shape in one bucket. Only attention has several, by its key count.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TunedCell<C = Config> {
    /// The least key count of the bucket, or 0.
    pub from_keys: u32,
    /// What runs without a profile.
    pub default: C,
    /// What the profile gets.
    pub entry: Entry<C>,
    /// The second measurement, across the bucket.
    pub times: Vec<TunedTime>,
}

impl<C: Copy> TunedCell<C> {
    /// This cell with its configurations in another form.
    pub(super) fn map<D>(self, convert: fn(C) -> D) -> TunedCell<D> {
        let entry = match self.entry {
            Entry::Untuned => Entry::Untuned,
            Entry::Builtin => Entry::Builtin,
            Entry::Tuned(config) => Entry::Tuned(convert(config)),
        };
        let Self { from_keys, default, times, .. } = self;
        TunedCell { from_keys, default: convert(default), entry, times }
    }
}

/// What one call takes with some number of keys.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TunedTime {
    /// The key count. For matvec, the rows.
    pub keys: u32,
    /// Microseconds by default.
    pub default_micros: f64,
    /// Microseconds with the profile.
    pub tuned_micros: f64,
}
