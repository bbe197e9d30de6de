//! One run of the tuner: which shapes are due, and each one's turn.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use web_time::Instant;

use super::budget::Budget;
use super::device::Device;
use super::options::TuneOptions;
use super::outcome::Progress;
use super::search::{Task, search};
use super::space::Space;
use crate::ops::profile::with_shape;
use crate::tuning::{AnyShape, Entry, Profile};
use crate::{Context, Result};

/// What a shape of a sweep that can be resumed gets at least.
const SWEEP_SHARE: Duration = Duration::from_secs(15);

pub(super) struct Session<'a> {
    context: &'a Context,
    options: &'a TuneOptions,
    began: Instant,
    budget: Budget,
    /// The shapes that were given a second turn.
    repeated: HashSet<AnyShape>,
    /// The context's, with the results so far.
    pub profile: Profile,
}

impl<'a> Session<'a> {
    /// Checks `shapes`, and gives those to tune, in order.
    pub fn open<T: Copy + Into<AnyShape>>(
        context: &'a Context,
        shapes: &[T],
        options: &'a TuneOptions,
    ) -> Result<(Self, VecDeque<T>)> {
        let began = Instant::now();
        for &any in shapes {
            with_shape!(any.into(), shape => check(context, &shape, options))?;
        }
        let known = context.capabilities().profile.as_deref().cloned();
        let profile = known.unwrap_or_else(|| Profile::new(&context.device_key()));
        let fresh = options.resume.then(|| profile.without_stale(context.capabilities()));
        let queue = queue(shapes, fresh.as_ref().unwrap_or(&profile), options);
        let weight = |&any: &T| with_shape!(any.into(), shape => shape.weight(options.keys));
        let least = if options.resume { SWEEP_SHARE } else { Duration::ZERO };
        let budget = Budget::new(options.budget, queue.iter().map(weight).sum(), least);
        Ok((
            Self { context, options, began, budget, repeated: HashSet::new(), profile },
            queue.into(),
        ))
    }

    /// Tunes `shape`, if there is time. `progress` knows it as `told`, and its configurations by `convert`.
    /// Returns whether it should have another turn, after the other shapes.
    pub async fn turn<S: Space + Into<AnyShape>, T, C>(
        &mut self,
        shape: S,
        told: &T,
        convert: fn(S::Config) -> C,
        progress: &mut impl FnMut(Progress<'_, T, C>),
    ) -> Result<bool> {
        let (context, began, turn_began) = (self.context, self.began, Instant::now());
        let weight = shape.weight(self.options.keys);
        let Some(share) = self.budget.share(began.elapsed(), weight) else {
            return Ok(false);
        };
        let buckets = shape.buckets(context, self.options.keys);
        let task = Task { shape, buckets, starts: self.starts(&shape), share };
        let mut tried = 0;
        let searching = |kernels| {
            tried = kernels;
            progress(Progress::Searching { shape: told, kernels, elapsed: began.elapsed() });
        };
        let cells = search(&mut Device::new(context, &shape).await?, &task, searching).await?;
        let mut entries = Profile::new(self.profile.device());
        for cell in &cells {
            entries.set_measured_entry(
                context.capabilities(),
                &shape,
                cell.from_keys,
                cell.entry,
            )?;
        }
        self.profile.take_over(&entries);
        let cells = Vec::from_iter(cells.into_iter().map(|cell| cell.map(convert)));
        progress(Progress::Tuned { shape: told, cells: &cells });
        progress(Progress::Entries(&entries));
        self.budget.spend(weight, share, turn_began.elapsed());
        // There was time to compare kernels, so a disturbance has spoilt the second measurement.
        let again = cells.is_empty() && tried > 1 && self.repeated.insert(shape.into());
        if again {
            self.budget.add(weight);
        }
        Ok(again)
    }

    /// The caller's start, or else the default and the earlier winners.
    fn starts<S: Space>(&self, shape: &S) -> Vec<S::Knobs> {
        let start = S::start(self.options);
        let earlier = |&size: &u32| match self.profile.entry(shape, size) {
            Entry::Tuned(config) if start == S::Knobs::default() => Some(config.into()),
            _ => None,
        };
        [start].into_iter().chain(S::BUCKET_STARTS.iter().filter_map(earlier)).collect()
    }
}

fn check<S: Space>(context: &Context, shape: &S, options: &TuneOptions) -> Result<()> {
    shape.choose(context.capabilities(), 1, &S::Knobs::default())?;
    shape.admit(context)?;
    shape.choose(context.capabilities(), 1, &S::start(options)).map(drop)
}

/// The shapes to tune, each once. A resumed sweep takes those with the most untuned buckets first.
pub(super) fn queue<T: Copy + Into<AnyShape>>(
    shapes: &[T],
    profile: &Profile,
    options: &TuneOptions,
) -> Vec<T> {
    let mut seen = HashSet::<AnyShape>::new();
    let mut queue = Vec::from_iter(shapes.iter().copied().filter(|&one| seen.insert(one.into())));
    if options.resume {
        let untuned = |&one: &T| {
            let any: AnyShape = one.into();
            let starts = any.schema().bucket_starts.iter().filter(|start| **start <= options.keys);
            let lacks =
                |start| with_shape!(any, shape => profile.entry(&shape, start) == Entry::Untuned);
            starts.filter(|start| lacks(**start)).count()
        };
        queue.retain(|one| untuned(one) > 0);
        queue.sort_by_key(|one| Reverse(untuned(one)));
    }
    queue
}
