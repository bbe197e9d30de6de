//! The search for one shape.
//!
//! Compiling costs far more than timing, so every kernel is timed in all buckets, and with several
//! workgroup counts where those are a knob. Each bucket has a leader for each kind of kernel, and their neighbours are
//! compiled in batches until none is left. The best then get a fine scan of the workgroup count,
//! and a second measurement across the bucket decides.

use std::collections::{BTreeMap, HashSet};
use std::marker::PhantomData;
use std::time::Duration;

use super::budget::Share;
use super::comparator::{Bench, Comparator, Point, Stop, in_time};
use super::outcome::{TunedCell, TunedTime};
use super::space::{Bucket, Space};
use crate::ops::tunable::{Entry, Tunable};
use crate::{Capabilities, Error, Result};

/// How many times as fast as the default a winner is, over its bucket.
const LEAST_GAIN: f64 = 1.05;
/// Times within this factor count as equal.
const NOISE: f64 = 1.01;
/// Kernels that reach the second measurement, and its rounds.
const FINALISTS: usize = 3;
const ROUNDS: usize = 3;
/// The chains that the second measurement runs at one point.
const FINAL_CHAINS: u32 = (2 * (FINALISTS + 2) * ROUNDS) as u32;

pub(super) struct Task<S: Space> {
    pub shape: S,
    pub buckets: Vec<Bucket>,
    pub starts: Vec<S::Knobs>,
    pub share: Share,
}

/// A bucket under search.
struct Cell<S: Space> {
    start: u32,
    points: Vec<Point<S>>,
    trials: Vec<Trial<S>>,
    /// By kind.
    leaders: BTreeMap<u32, Trial<S>>,
    /// Kernels that have had their fine scan.
    scanned: HashSet<S::Knobs>,
    /// Whether anything but the default has been timed.
    contested: bool,
}

#[derive(Clone, Copy)]
struct Trial<S: Space> {
    config: S::Config,
    /// Its time over the default's in the middle of the bucket.
    middle: f64,
    /// Lower is better, and the default has 1.
    score: f64,
}

/// Tunes the buckets that there is time for. `progress` is told the number of kernels tried.
pub(super) async fn search<S: Space>(
    bench: &mut impl Bench<S>,
    task: &Task<S>,
    mut progress: impl FnMut(usize),
) -> Result<Vec<TunedCell<S::Config>>> {
    // A little is kept back for the last chain, and for the caller to finish in.
    let [fair_end, end] = [task.share.fair, task.share.most].map(|time| time.mul_f64(0.95));
    let mut comparator =
        Comparator { shape: PhantomData, bench, deadline: end, warmed: Duration::ZERO };
    progress(0);
    let mut cells = Vec::new();
    in_time(open_cells(&mut comparator, task, &mut cells).await)?;

    let last = cells.iter().flat_map(|cell| &cell.points).map(|point| point.took).sum::<Duration>();
    let [scans_end, latest] =
        [fair_end, end].map(|end| end.saturating_sub(2 * FINAL_CHAINS * last));
    comparator.deadline = latest.mul_f64(0.88);
    let fair = scans_end.mul_f64(0.88);
    in_time(explore(&mut comparator, task, fair, &mut cells, &mut progress).await)?;
    comparator.deadline = scans_end;
    for rank in 0..FINALISTS {
        for cell in cells.iter_mut().rev() {
            in_time(cell.scan_workgroups(&mut comparator, rank).await)?;
        }
    }
    comparator.deadline = end;
    let mut tuned = Vec::new();
    for cell in &cells {
        tuned.extend(in_time(cell.decide(&mut comparator).await)?.flatten());
    }
    Ok(tuned)
}

/// Times the defaults, from the least size up, for as long as the second measurement would stay
/// within a quarter of the share.
async fn open_cells<S: Space>(
    comparator: &mut Comparator<'_, S, impl Bench<S>>,
    task: &Task<S>,
    cells: &mut Vec<Cell<S>>,
) -> Result<(), Stop> {
    let (mut committed, mut per_unit) = (Duration::ZERO, 0.0);
    for &Bucket { start, ref sizes } in &task.buckets {
        let default = comparator.bench.choose(start, &S::Knobs::default())?;
        if cells.last().is_none_or(|cell| cell.points[0].default != default) {
            comparator.afford(Duration::ZERO)?;
            comparator.bench.compile(&[default]).await?;
            if !comparator.bench.is_right(&default).await? {
                return Err(Error::WrongResult(format!("the default, {default}, fails")).into());
            }
        }
        if cells.is_empty() {
            comparator.bench.warm_up().await?;
        }
        let share = if cells.is_empty() { task.share.most } else { task.share.fair };
        let mut points = Vec::new();
        for &size in sizes {
            let foreseen = Duration::from_secs_f64(per_unit * f64::from(size));
            if FINAL_CHAINS * (committed + foreseen) > share / 4 {
                log::warn!(
                    "the budget is too short to tune {start} {} and more on this device",
                    S::UNIT
                );
                return Ok(());
            }
            let Some(point) = comparator.calibrate(default, size).await? else {
                log::warn!("the clock shows no time, so the defaults stay");
                return Ok(());
            };
            committed += point.took;
            per_unit = point.took.as_secs_f64() / f64::from(point.chain) / f64::from(size);
            points.push(point);
        }
        let (trials, leaders, scanned, contested) = Default::default();
        cells.push(Cell { start, points, trials, leaders, scanned, contested });
    }
    Ok(())
}

/// Tries the starts, then the leaders' neighbours until every one has been tried. Once a batch of
/// those is done, there is something to decide, and the deadline moves up to `fair`.
async fn explore<S: Space>(
    comparator: &mut Comparator<'_, S, impl Bench<S>>,
    task: &Task<S>,
    fair: Duration,
    cells: &mut [Cell<S>],
    progress: &mut impl FnMut(usize),
) -> Result<(), Stop> {
    let mut tried = HashSet::new();
    // The first compilation is all that is known of the next.
    let mut compiling = comparator.bench.now() / 2;
    // A driver may compile on first use, and then that takes the time.
    let mut checking = Duration::ZERO;
    for done in 0.. {
        if done == 2 {
            comparator.deadline = fair;
        }
        let batch = next_batch(comparator.bench, task, cells, &mut tried);
        if batch.is_empty() {
            break;
        }
        comparator.afford(compiling.mul_f64(1.5))?;
        let began = comparator.bench.now();
        comparator.bench.compile(&batch).await?;
        // The starts are often compiled already, and then tell nothing.
        compiling = if done == 0 { compiling } else { comparator.bench.now() - began };
        for config in batch {
            progress(tried.len());
            comparator.afford(checking)?;
            let began = comparator.bench.now();
            let right = comparator.bench.is_right(&config).await?;
            checking = comparator.bench.now() - began;
            if !right {
                continue;
            }
            for cell in cells.iter_mut() {
                if !cell.try_kernel(comparator, config).await? {
                    break;
                }
            }
        }
        // The next kernels then start from a count that fills the device.
        for cell in cells.iter_mut() {
            cell.scan_workgroups(comparator, 0).await?;
        }
    }
    Ok(())
}

/// The most promising kernels not yet in `tried`, to which they are added.
fn next_batch<S: Space>(
    bench: &impl Bench<S>,
    task: &Task<S>,
    cells: &[Cell<S>],
    tried: &mut HashSet<S::Knobs>,
) -> Vec<S::Config> {
    type Moves<S> = fn(&S, &Capabilities, &<S as Tunable>::Config) -> Vec<<S as Tunable>::Knobs>;
    let (shape, device) = (&task.shape, bench.capabilities());
    let starts = cells.iter().flat_map(|c| task.starts.iter().map(|knobs| (c.start, *knobs)));
    let mut wanted: Vec<_> = starts.collect();
    // Another kind of kernel is followed while it is near enough to catch up.
    let circles: [(Moves<S>, f64); 3] = [(S::near, 1.0), (S::near, 1.4), (S::far, 1.05)];
    for (moves, lag) in circles {
        for cell in cells.iter().rev() {
            let best = cell.leaders.values().map(|trial| trial.score).fold(f64::INFINITY, f64::min);
            let leaders = cell.leaders.values().filter(|trial| trial.score <= best * lag);
            let moved = leaders.flat_map(|trial| moves(shape, device, &trial.config));
            wanted.extend(moved.map(|knobs| (cell.start, knobs)));
        }
    }
    // If no start was right or could be timed, the search goes on from the defaults.
    for cell in cells.iter().filter(|cell| cell.leaders.is_empty() && !tried.is_empty()) {
        let moved = shape.near(device, &cell.points[0].default);
        wanted.extend(moved.into_iter().map(|knobs| (cell.start, knobs)));
    }
    let legal = wanted.into_iter().filter_map(|(size, knobs)| bench.choose(size, &knobs).ok());
    legal.filter(|config| tried.insert(S::kernel_of(config))).take(bench.parallelism()).collect()
}

impl<S: Space> Cell<S> {
    fn middle(&self) -> &Point<S> {
        &self.points[self.points.len() / 2]
    }

    /// Times a kernel, the more thoroughly the nearer it comes to the leader of its kind.
    /// Returns whether it is worth timing at larger sizes.
    async fn try_kernel(
        &mut self,
        comparator: &mut Comparator<'_, S, impl Bench<S>>,
        config: S::Config,
    ) -> Result<bool, Stop> {
        let leader = self.leaders.get(&S::kind(&config)).copied();
        let lag = |timed: &[(S::Config, f64)]| leader.map_or(1.0, |l| timed[0].1 / l.middle);
        // As it is, as the rules spread it, and with as many threads in all as the leader has.
        let mut moves = vec![config.into(), S::kernel_of(&config)];
        let spreads = leader.and_then(|leader| S::spread(&leader.config)).zip(S::spread(&config));
        moves.extend(spreads.map(|(leader, own)| {
            S::with_workgroups(&config, Some(leader.workgroups * leader.threads / own.threads))
        }));
        let mut timed = Vec::new();
        self.time_moves(comparator, moves, &mut timed).await?;
        if timed.is_empty() || timed[0].1.is_infinite() {
            return Ok(true);
        }
        if lag(&timed) < 1.35 {
            let moves = scaled::<S>(&timed[0].0, [0.5, 0.75, 1.25, 1.5, 2.0]);
            self.time_moves(comparator, moves, &mut timed).await?;
        }
        if lag(&timed) < 1.1 {
            self.score(comparator, &timed[..timed.len().min(2)]).await?;
        }
        Ok(lag(&timed) < 4.0)
    }

    /// Tries workgroup counts in small steps on the kernel of this rank, to find whole waves.
    async fn scan_workgroups(
        &mut self,
        comparator: &mut Comparator<'_, S, impl Bench<S>>,
        rank: usize,
    ) -> Result<(), Stop> {
        let Some(&config) = self.finalists().get(rank) else { return Ok(()) };
        if S::spread(&config).is_none() || !self.scanned.insert(S::kernel_of(&config)) {
            return Ok(());
        }
        let mut timed = Vec::new();
        // Speed grows up to a whole wave and drops after it, so the finer steps only go up.
        for (steps, in_an_octave) in [(-8..=8, 8.0), (1..=5, 48.0)] {
            let best = timed.first().map_or(config, |&(best, _)| best);
            let factors = steps.map(|step: i32| (f64::from(step) / in_an_octave).exp2());
            self.time_moves(comparator, scaled::<S>(&best, factors), &mut timed).await?;
        }
        timed.retain(|(_, ratio)| ratio.is_finite());
        self.score(comparator, &timed[..timed.len().min(8)]).await
    }

    /// Adds the untried ones of these moves of one kernel to `timed`, which stays fastest first.
    async fn time_moves(
        &mut self,
        comparator: &mut Comparator<'_, S, impl Bench<S>>,
        moves: Vec<S::Knobs>,
        timed: &mut Vec<(S::Config, f64)>,
    ) -> Result<(), Stop> {
        let mut seen: HashSet<S::Knobs> = timed.iter().map(|&(config, _)| config.into()).collect();
        let legal =
            moves.iter().filter_map(|knobs| comparator.bench.choose(self.start, knobs).ok());
        let configs = Vec::from_iter(legal.filter(|&config| seen.insert(config.into())));
        let ratios = comparator.compare(&configs, self.middle(), 1).await?.ratios;
        timed.extend(configs.into_iter().zip(ratios));
        let default = self.points[0].default;
        self.contested |= timed.iter().any(|(config, time)| *config != default && time.is_finite());
        timed.sort_by(|a, b| a.1.total_cmp(&b.1));
        Ok(())
    }

    /// Times configurations at the ends of the bucket too, and enters them as trials.
    async fn score(
        &mut self,
        comparator: &mut Comparator<'_, S, impl Bench<S>>,
        timed: &[(S::Config, f64)],
    ) -> Result<(), Stop> {
        let configs: Vec<_> = timed.iter().map(|(config, _)| *config).collect();
        let first = comparator.compare(&configs, &self.points[0], 1).await?.ratios;
        let last =
            comparator.compare(&configs, &self.points[self.points.len() - 1], 1).await?.ratios;
        for (index, &(config, middle)) in timed.iter().enumerate() {
            let ratios = [first[index], middle, last[index]];
            // A loss anywhere would disqualify it, so losses count double.
            let trial = Trial { config, middle, score: mean(&ratios) * worst(&ratios).max(1.0) };
            if trial.score.is_finite() {
                self.trials.push(trial);
                let leader = self.leaders.entry(S::kind(&config)).or_insert(trial);
                // Following every lucky timing would never converge.
                if trial.score * NOISE * NOISE < leader.score {
                    *leader = trial;
                }
            }
        }
        Ok(())
    }

    /// The best trial of each of the best kernels.
    fn finalists(&self) -> Vec<S::Config> {
        let mut trials = self.trials.clone();
        trials.sort_by(|a, b| a.score.total_cmp(&b.score));
        let mut seen = HashSet::new();
        let configs = trials.into_iter().map(|trial| trial.config);
        configs.filter(|config| seen.insert(S::kernel_of(config))).take(FINALISTS).collect()
    }

    /// The second measurement. `None` if nothing but the default was tried, or the clock never settled.
    async fn decide(
        &self,
        comparator: &mut Comparator<'_, S, impl Bench<S>>,
    ) -> Result<Option<TunedCell<S::Config>>, Stop> {
        let default = self.points[0].default;
        let mut finalists = Vec::new();
        for config in self.finalists() {
            comparator.afford(Duration::ZERO)?;
            if comparator.bench.is_right(&config).await? {
                finalists.push(config);
            }
        }
        let mut measured = Vec::new();
        for point in &self.points {
            measured.push(comparator.compare(&finalists, point, ROUNDS).await?);
        }
        if !self.contested || measured.iter().any(|at| at.default_micros.is_infinite()) {
            return Ok(None);
        }
        let ratios = |index: usize| measured.iter().map(|at| at.ratios[index]).collect::<Vec<_>>();
        let winner = (0..finalists.len())
            .filter(|&index| finalists[index] != default)
            .filter(|&index| {
                worst(&ratios(index)) <= NOISE && mean(&ratios(index)) * LEAST_GAIN <= 1.0
            })
            .min_by(|&a, &b| mean(&ratios(a)).total_cmp(&mean(&ratios(b))));
        let times = self.points.iter().zip(&measured).map(|(point, at)| TunedTime {
            keys: point.size,
            default_micros: at.default_micros,
            tuned_micros: at.default_micros * winner.map_or(1.0, |index| at.ratios[index]),
        });
        let entry = winner.map_or(Entry::Builtin, |index| Entry::Tuned(finalists[index]));
        Ok(Some(TunedCell { from_keys: self.start, default, entry, times: times.collect() }))
    }
}

/// `config` with its workgroups times each of `factors`, if those are a knob.
fn scaled<S: Space>(config: &S::Config, factors: impl IntoIterator<Item = f64>) -> Vec<S::Knobs> {
    let Some(spread) = S::spread(config) else { return Vec::new() };
    let count = |factor| (f64::from(spread.workgroups) * factor) as u32;
    factors.into_iter().map(|factor| S::with_workgroups(config, Some(count(factor)))).collect()
}

/// The geometric mean.
fn mean(ratios: &[f64]) -> f64 {
    ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64)
}

fn worst(ratios: &[f64]) -> f64 {
    ratios.iter().copied().fold(0.0, f64::max)
}
