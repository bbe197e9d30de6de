//! The search for one shape.
//!
//! Compiling costs far more than timing, so every kernel is timed in all KV buckets and with several
//! workgroup counts. Each bucket has a leader for each kind of kernel, and their neighbours are
//! compiled in batches until none is left. The best then get a fine scan of the workgroup count,
//! and a second measurement across the bucket decides.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::comparator::{Bench, Comparator, Point, Stop, in_time};
use super::moves::{self, kernel_of};
use super::outcome::{TunedCell, TunedTime};
use crate::tuning::{Config, Entry, KV_BUCKET_STARTS, Kernel, Knobs, Shape};
use crate::{Error, Result};

/// How many times as fast as the default a winner is, over its bucket.
const LEAST_GAIN: f64 = 1.05;
/// Times within this factor count as equal.
const NOISE: f64 = 1.01;
/// Kernels that reach the second measurement, and its rounds.
const FINALISTS: usize = 3;
const ROUNDS: usize = 3;
/// The chains that the second measurement runs at one point.
const FINAL_CHAINS: u32 = (2 * (FINALISTS + 2) * ROUNDS) as u32;

pub(super) struct Task {
    pub shape: Shape,
    /// The most keys.
    pub keys: u32,
    pub starts: Vec<Knobs>,
    pub budget: Duration,
}

/// A KV bucket under search.
#[derive(Default)]
struct Cell {
    from_keys: u32,
    points: Vec<Point>,
    trials: Vec<Trial>,
    leaders: BTreeMap<Kernel, Trial>,
    /// Kernels that have had their fine scan.
    scanned: HashSet<Knobs>,
}

#[derive(Clone, Copy)]
struct Trial {
    config: Config,
    /// Its time over the default's in the middle of the bucket.
    middle: f64,
    /// Lower is better, and the default has 1.
    score: f64,
}

/// Tunes the buckets that there is time for. `progress` is told the number of kernels tried.
pub(super) async fn search(
    bench: &mut impl Bench,
    task: &Task,
    mut progress: impl FnMut(usize),
) -> Result<Vec<TunedCell>> {
    // A little is kept back for the last chain, and for the caller to finish in.
    let end = task.budget.mul_f64(0.95);
    let mut comparator = Comparator { bench, deadline: end, warmed: Duration::ZERO };
    progress(0);
    let mut cells = Vec::new();
    in_time(open_cells(&mut comparator, task, &mut cells).await)?;

    let last = cells.iter().flat_map(|cell| &cell.points).map(|point| point.took).sum::<Duration>();
    let scans_end = end.saturating_sub(2 * FINAL_CHAINS * last);
    comparator.deadline = scans_end.mul_f64(0.88);
    in_time(explore(&mut comparator, task, &mut cells, &mut progress).await)?;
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

/// The key counts at which a bucket is timed: half an octave apart, from end to end.
pub(super) fn key_counts(bucket: usize, most_keys: u32) -> Vec<u32> {
    let first = KV_BUCKET_STARTS[bucket].max(64);
    let last = KV_BUCKET_STARTS.get(bucket + 1).map_or(most_keys.max(2 * first), |next| next - 1);
    let steps =
        (0..).map(|step| (f64::from(first) * (f64::from(step) / 2.0).exp2()).round() as u32);
    steps.take_while(|keys| *keys < last).chain([last]).collect()
}

/// Times the defaults, from the shortest cache up, for as long as the second measurement would stay
/// within a quarter of the budget.
async fn open_cells(
    comparator: &mut Comparator<'_, impl Bench>,
    task: &Task,
    cells: &mut Vec<Cell>,
) -> Result<(), Stop> {
    let (mut committed, mut per_key) = (Duration::ZERO, 0.0);
    let buckets = KV_BUCKET_STARTS.into_iter().enumerate().filter(|(_, from)| *from <= task.keys);
    for (bucket, from_keys) in buckets {
        let default = comparator.bench.choose(from_keys, &Knobs::default())?;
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
        let mut points = Vec::new();
        for keys in key_counts(bucket, task.keys) {
            let foreseen = Duration::from_secs_f64(per_key * f64::from(keys));
            if FINAL_CHAINS * (committed + foreseen) > task.budget / 4 {
                log::warn!(
                    "the budget is too short to tune {from_keys} keys and more on this device"
                );
                return Ok(());
            }
            let Some(point) = comparator.calibrate(default, keys).await? else {
                log::warn!("the clock shows no time, so the defaults stay");
                return Ok(());
            };
            committed += point.took;
            per_key = point.took.as_secs_f64() / f64::from(point.chain) / f64::from(keys);
            points.push(point);
        }
        cells.push(Cell { from_keys, points, ..Cell::default() });
    }
    Ok(())
}

/// Tries the starts, then the leaders' neighbours until every one has been tried.
async fn explore(
    comparator: &mut Comparator<'_, impl Bench>,
    task: &Task,
    cells: &mut [Cell],
    progress: &mut impl FnMut(usize),
) -> Result<(), Stop> {
    let mut tried = HashSet::new();
    // The first compilation is all that is known of the next.
    let mut compiling = comparator.bench.now() / 2;
    loop {
        let batch = next_batch(comparator.bench, task, cells, &mut tried);
        if batch.is_empty() {
            return Ok(());
        }
        comparator.afford(compiling.mul_f64(1.5))?;
        let began = comparator.bench.now();
        comparator.bench.compile(&batch).await?;
        compiling = comparator.bench.now() - began;
        for config in batch {
            progress(tried.len());
            comparator.afford(Duration::ZERO)?;
            if !comparator.bench.is_right(&config).await? {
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
}

/// The most promising kernels not yet in `tried`, to which they are added.
fn next_batch(
    bench: &impl Bench,
    task: &Task,
    cells: &[Cell],
    tried: &mut HashSet<Knobs>,
) -> Vec<Config> {
    type Moves = fn(&Config, &Shape) -> Vec<Knobs>;
    let starts = cells.iter().flat_map(|c| task.starts.iter().map(|knobs| (c.from_keys, *knobs)));
    let mut wanted: Vec<_> = starts.collect();
    // The other kind of kernel is followed while it is near enough to catch up.
    let circles: [(Moves, f64); 3] = [(moves::near, 1.0), (moves::near, 1.4), (moves::far, 1.05)];
    for (moves, lag) in circles {
        for cell in cells.iter().rev() {
            let best = cell.leaders.values().map(|trial| trial.score).fold(f64::INFINITY, f64::min);
            let leaders = cell.leaders.values().filter(|trial| trial.score <= best * lag);
            let moved = leaders.flat_map(|trial| moves(&trial.config, &task.shape));
            wanted.extend(moved.map(|knobs| (cell.from_keys, knobs)));
        }
    }
    // If no start was right or could be timed, the search goes on from the defaults.
    for cell in cells.iter().filter(|cell| cell.leaders.is_empty() && !tried.is_empty()) {
        let moved = moves::near(&cell.points[0].default, &task.shape);
        wanted.extend(moved.into_iter().map(|knobs| (cell.from_keys, knobs)));
    }
    let legal = wanted.into_iter().filter_map(|(keys, knobs)| bench.choose(keys, &knobs).ok());
    legal.filter(|config| tried.insert(kernel_of(config))).take(bench.parallelism()).collect()
}

impl Cell {
    fn middle(&self) -> &Point {
        &self.points[self.points.len() / 2]
    }

    /// Times a kernel, the more thoroughly the nearer it comes to the leader of its kind.
    /// Returns whether it is worth timing on longer caches.
    async fn try_kernel(
        &mut self,
        comparator: &mut Comparator<'_, impl Bench>,
        config: Config,
    ) -> Result<bool, Stop> {
        let leader = self.leaders.get(&config.kernel()).copied();
        let lag = |timed: &[(Config, f64)]| leader.map_or(1.0, |l| timed[0].1 / l.middle);
        // As many threads in all as the leader has.
        let alike = leader.map(|l| l.config.workgroups * l.config.threads / config.threads);
        let ruled = comparator.bench.choose(self.from_keys, &kernel_of(&config)).unwrap_or(config);
        let mut counts = vec![config.workgroups, ruled.workgroups];
        counts.extend(alike);
        let mut timed = Vec::new();
        self.time_counts(comparator, config, counts, &mut timed).await?;
        if timed.is_empty() || timed[0].1.is_infinite() {
            return Ok(true);
        }
        if lag(&timed) < 1.35 {
            let counts = [2, 3, 5, 6, 8].map(|quarters| timed[0].0.workgroups * quarters / 4);
            self.time_counts(comparator, config, counts, &mut timed).await?;
        }
        if lag(&timed) < 1.1 {
            self.score(comparator, &timed[..timed.len().min(2)]).await?;
        }
        Ok(lag(&timed) < 4.0)
    }

    /// Tries workgroup counts in small steps on the kernel of this rank, to find whole waves.
    async fn scan_workgroups(
        &mut self,
        comparator: &mut Comparator<'_, impl Bench>,
        rank: usize,
    ) -> Result<(), Stop> {
        let Some(&config) = self.finalists().get(rank) else { return Ok(()) };
        if !self.scanned.insert(kernel_of(&config)) {
            return Ok(());
        }
        let mut timed = Vec::new();
        // Speed grows up to a whole wave and drops after it, so the finer steps only go up.
        for (steps, in_an_octave) in [(-8..=8, 8.0), (1..=5, 48.0)] {
            let best = timed.first().map_or(config, |&(best, _)| best).workgroups;
            let count = |step: i32| f64::from(best) * (f64::from(step) / in_an_octave).exp2();
            self.time_counts(comparator, config, steps.map(|step| count(step) as u32), &mut timed)
                .await?;
        }
        timed.retain(|(_, ratio)| ratio.is_finite());
        self.score(comparator, &timed[..timed.len().min(8)]).await
    }

    /// Adds the untried ones of these workgroup counts to `timed`, which stays fastest first.
    async fn time_counts(
        &self,
        comparator: &mut Comparator<'_, impl Bench>,
        config: Config,
        counts: impl IntoIterator<Item = u32>,
        timed: &mut Vec<(Config, f64)>,
    ) -> Result<(), Stop> {
        let mut seen: HashSet<_> = timed.iter().map(|(config, _)| config.workgroups).collect();
        let with = |workgroups| Knobs { workgroups: Some(workgroups), ..config.into() };
        let configs: Vec<_> = (counts.into_iter().filter(|count| seen.insert(*count)))
            .filter_map(|count| comparator.bench.choose(self.from_keys, &with(count)).ok())
            .collect();
        let ratios = comparator.compare(&configs, self.middle(), 1).await?.ratios;
        timed.extend(configs.into_iter().zip(ratios));
        timed.sort_by(|a, b| a.1.total_cmp(&b.1));
        Ok(())
    }

    /// Times configurations at the ends of the bucket too, and enters them as trials.
    async fn score(
        &mut self,
        comparator: &mut Comparator<'_, impl Bench>,
        timed: &[(Config, f64)],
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
                let leader = self.leaders.entry(config.kernel()).or_insert(trial);
                // Following every lucky timing would never converge.
                if trial.score * NOISE * NOISE < leader.score {
                    *leader = trial;
                }
            }
        }
        Ok(())
    }

    /// The best trial of each of the best kernels.
    fn finalists(&self) -> Vec<Config> {
        let mut trials = self.trials.clone();
        trials.sort_by(|a, b| a.score.total_cmp(&b.score));
        let mut seen = HashSet::new();
        let configs = trials.into_iter().map(|trial| trial.config);
        configs.filter(|config| seen.insert(kernel_of(config))).take(FINALISTS).collect()
    }

    /// The second measurement. `None` if nothing but the default was tried, or the clock never settled.
    async fn decide(
        &self,
        comparator: &mut Comparator<'_, impl Bench>,
    ) -> Result<Option<TunedCell>, Stop> {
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
        if self.trials.iter().all(|trial| trial.config == default)
            || measured.iter().any(|at| at.default_micros.is_infinite())
        {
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
            keys: point.keys,
            default_micros: at.default_micros,
            tuned_micros: at.default_micros * winner.map_or(1.0, |index| at.ratios[index]),
        });
        let entry = winner.map_or(Entry::Builtin, |index| Entry::Tuned(finalists[index]));
        Ok(Some(TunedCell { from_keys: self.from_keys, default, entry, times: times.collect() }))
    }
}

/// The geometric mean.
fn mean(ratios: &[f64]) -> f64 {
    ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64)
}

fn worst(ratios: &[f64]) -> f64 {
    ratios.iter().copied().fold(0.0, f64::max)
}
