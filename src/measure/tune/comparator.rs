//! Times relative to the default's, on a clock that may drift, step coarsely or stand still.

use std::marker::PhantomData;
use std::time::Duration;

use crate::measure::timer::{Length, Resolution};
use crate::ops::tunable::Tunable;
use crate::{Capabilities, Error, Result};

/// How long a chain lasts, unless the clock cannot resolve that.
const CHAIN_TIME: Duration = Duration::from_millis(1);
/// Configurations that are timed between two timings of the default.
const BETWEEN_ANCHORS: usize = 5;
/// If those two differ by more than this factor, what lies between is timed again.
const MAX_DRIFT: f64 = 1.06;
const ATTEMPTS: u32 = 3;
/// A device whose default has slowed by this factor is warmed up again. That does not help one that
/// is hot, so it is done seldom.
const SLOWED: f64 = 1.5;
const BETWEEN_WARM_UPS: Duration = Duration::from_secs(3);
/// A candidate that takes this many times as long as the default gets no whole chain.
const HOPELESS: u32 = 8;

/// One shape on one device, as the search sees it. Tests put a model in its place.
pub(super) trait Bench<S: Tunable> {
    /// The device.
    fn capabilities(&self) -> &Capabilities;
    /// The time since the work on this shape began.
    fn now(&self) -> Duration;
    /// What blurs the times of [`Bench::run`].
    fn resolution(&self) -> Resolution;
    /// How many kernels compile in the time of one.
    fn parallelism(&self) -> usize;
    /// What a plan without a profile makes of `knobs`.
    fn choose(&self, size: u32, knobs: &S::Knobs) -> Result<S::Config>;
    /// Compiles kernels ahead of their use, without letting the device fall idle.
    async fn compile(&mut self, configs: &[S::Config]) -> Result<()>;
    /// Brings the device to its full clock.
    async fn warm_up(&mut self) -> Result<()>;
    /// Whether `config` compiles and gives the reference's answer.
    async fn is_right(&mut self, config: &S::Config) -> Result<bool>;
    /// The time of a chain of calls.
    async fn run(&mut self, config: &S::Config, size: u32, chain: u32) -> Result<Duration>;
}

/// Why a phase of the search ends early.
pub(super) enum Stop {
    OutOfTime,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The result of a phase, or `None` if its time ran out.
pub(super) fn in_time<T>(result: Result<T, Stop>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Stop::OutOfTime) => Ok(None),
        Err(Stop::Failed(error)) => Err(error),
    }
}

/// A size, with a chain long enough to time there.
#[derive(Clone, Copy)]
pub(super) struct Point<S: Tunable> {
    pub size: u32,
    pub default: S::Config,
    pub chain: u32,
    /// What the default's chain took.
    pub took: Duration,
}

/// Timings at one point.
pub(super) struct Relative {
    pub default_micros: f64,
    /// Each configuration's time over the default's. It is infinite if the clock never settled.
    pub ratios: Vec<f64>,
}

/// Compares configurations with the default, within a deadline.
pub(super) struct Comparator<'a, S, B> {
    pub shape: PhantomData<S>,
    pub bench: &'a mut B,
    /// Nothing is begun that would end after this.
    pub deadline: Duration,
    /// The last warm-up.
    pub warmed: Duration,
}

impl<S: Tunable, B: Bench<S>> Comparator<'_, S, B> {
    /// Requires there to be time for something that takes `cost`.
    pub fn afford(&self, cost: Duration) -> Result<(), Stop> {
        if self.bench.now() + cost < self.deadline { Ok(()) } else { Err(Stop::OutOfTime) }
    }

    /// Lengthens a chain until the clock resolves it. `None` if it never does.
    pub async fn calibrate(
        &mut self,
        default: S::Config,
        size: u32,
    ) -> Result<Option<Point<S>>, Stop> {
        let mut length = Length::new(1, 2 * CHAIN_TIME, self.bench.resolution());
        length.shortest = length.shortest.max(CHAIN_TIME);
        let mut point = Point { size, default, chain: 1, took: Duration::ZERO };
        loop {
            point.took = self.time(&default, &point).await?;
            match length.next(point.chain, point.took) {
                Some(longer) => point.chain = longer,
                None => return Ok((point.took >= length.shortest).then_some(point)),
            }
        }
    }

    /// The median, over `rounds`, of each configuration's time relative to the default's.
    pub async fn compare(
        &mut self,
        configs: &[S::Config],
        point: &Point<S>,
        rounds: usize,
    ) -> Result<Relative, Stop> {
        let mut anchors = Vec::new();
        let mut ratios = vec![Vec::new(); configs.len()];
        for _ in 0..rounds {
            let groups = configs.chunks(BETWEEN_ANCHORS).zip(ratios.chunks_mut(BETWEEN_ANCHORS));
            for (configs, ratios) in groups {
                let Some((anchor, times)) = self.between_anchors(configs, point).await? else {
                    continue;
                };
                anchors.push(anchor);
                ratios.iter_mut().zip(times).for_each(|(all, time)| all.push(time / anchor));
            }
        }
        Ok(Relative {
            default_micros: median(anchors) * 1e6 / f64::from(point.chain),
            ratios: ratios.into_iter().map(median).collect(),
        })
    }

    /// The default's time and those of `configs`, in seconds, if the clock holds still for long enough.
    async fn between_anchors(
        &mut self,
        configs: &[S::Config],
        point: &Point<S>,
    ) -> Result<Option<(f64, Vec<f64>)>, Stop> {
        let mut before = self.time(&point.default, point).await?.as_secs_f64();
        let slowed = before > SLOWED * point.took.as_secs_f64();
        if slowed && self.bench.now() > self.warmed + BETWEEN_WARM_UPS {
            self.afford(BETWEEN_WARM_UPS / 4)?;
            self.bench.warm_up().await?;
            self.warmed = self.bench.now();
            before = self.time(&point.default, point).await?.as_secs_f64();
        }
        for _ in 0..ATTEMPTS {
            let mut times = Vec::new();
            for config in configs {
                times.push(self.time_candidate(config, point).await?.as_secs_f64());
            }
            let after = self.time(&point.default, point).await?.as_secs_f64();
            if before.max(after) < MAX_DRIFT * before.min(after) && !times.contains(&0.0) {
                return Ok(Some((before.midpoint(after), times)));
            }
            before = after;
        }
        Ok(None)
    }

    /// [`Self::time`], estimated from part of the chain if that shows `config` to be hopeless.
    async fn time_candidate(
        &mut self,
        config: &S::Config,
        point: &Point<S>,
    ) -> Result<Duration, Stop> {
        let part = Point { chain: point.chain / HOPELESS, ..*point };
        self.afford(point.took)?;
        if part.chain > 0 && self.bench.run(config, part.size, part.chain).await? > point.took {
            let took = self.time(config, &part).await?;
            if took > point.took {
                return Ok(took * point.chain / part.chain);
            }
        }
        self.time(config, point).await
    }

    /// The lesser of two timings, since a disturbance only ever adds.
    async fn time(&mut self, config: &S::Config, point: &Point<S>) -> Result<Duration, Stop> {
        self.afford(point.took)?;
        let first = self.bench.run(config, point.size, point.chain).await?;
        self.afford(first)?;
        Ok(first.min(self.bench.run(config, point.size, point.chain).await?))
    }
}

/// The upper median, or infinity if there are no values.
fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::INFINITY)
}
