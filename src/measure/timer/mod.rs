//! Wall-clock timing of chains of operations. It needs no timestamp queries.

mod length;
mod runner;
#[cfg(test)]
mod tests;

use std::time::Duration;

use self::length::MAX_CHAIN;
pub(super) use self::length::{Length, Resolution};
pub(super) use self::runner::{GpuRunner, Runner, resolution};
use crate::error::ensure_range;
use crate::{Context, Result};

/// Times an operation as the median, from submit to completion, of a chain of them.
#[derive(Clone, Debug)]
pub struct Timer {
    /// How long the chain runs before it is timed. An idle GPU takes about 0.4 s of unbroken load
    /// to reach its full clock.
    pub warm_up: Duration,
    /// How many chains are timed.
    pub samples: u32,
    /// Chains are shortened to take about this long at most, which keeps slow devices usable.
    pub longest_chain: Duration,
}

/// What one operation costs.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// Microseconds from submit to completion.
    pub micros: f64,
    /// Microseconds of CPU time to record it, the encoder's `finish` included.
    pub recording_micros: f64,
    /// The length of the chains that were timed.
    pub chain: u32,
}

impl Timing {
    /// The rate, in GB/s, of an operation that moves `bytes`.
    pub fn gb_per_s(&self, bytes: u64) -> f64 {
        bytes as f64 / self.micros / 1e3
    }

    /// This timing with the time to record in place of the time to run.
    #[must_use]
    pub fn of_recording(self) -> Self {
        Self { micros: self.recording_micros, ..self }
    }
}

impl From<Duration> for Timing {
    /// The wall time of one call.
    fn from(took: Duration) -> Self {
        Self { micros: took.as_secs_f64() * 1e6, recording_micros: 0.0, chain: 1 }
    }
}

impl Default for Timer {
    fn default() -> Self {
        Self {
            warm_up: Duration::from_millis(500),
            samples: 9,
            longest_chain: Duration::from_millis(50),
        }
    }
}

impl Timer {
    /// Times chains of `chain` operations, which `record(pass, index)` records one by one.
    ///
    /// In a browser, whose clock is coarse and whose reports of completion come late, a chain is
    /// repeated until those are 2% of its time. Indices count from 0, and stay below `chain`.
    pub async fn time(
        &self,
        context: &Context,
        chain: u32,
        mut record: impl FnMut(&mut wgpu::ComputePass<'_>, u32) -> Result<()>,
    ) -> Result<Timing> {
        ensure_range("the length of a chain", chain, 1..=MAX_CHAIN.into())?;
        ensure_range("the number of samples", self.samples, 1..=1000)?;
        // Drivers finish compiling on first use, and `run` proves that the work is not dropped.
        context.run(|pass| record(pass, 0)).await?;
        let length = Length::new(chain, self.longest_chain, resolution(context).await?);
        let mut runner = GpuRunner::new(context, |pass, index| record(pass, index % chain));
        self.time_on(&mut runner, &length).await
    }

    async fn time_on(&self, runner: &mut impl Runner, length: &Length) -> Result<Timing> {
        let mut len = 1;
        loop {
            len = lengthen(runner, length, len).await?;
            keep_busy(runner, len, |load| load < self.warm_up).await?;
            let mut laps = Vec::new();
            for _ in 0..self.samples {
                laps.push(runner.run(len).await?);
            }
            let running = median(laps.iter().map(|lap| lap.running));
            let recording = median(laps.iter().map(|lap| lap.recording));
            // A stall, or a GPU that had yet to reach its full clock, has made the chain look long
            // enough if the median now says otherwise.
            let Some(longer) = length.next(len, running) else {
                let each = |time: Duration| time.as_secs_f64() * 1e6 / f64::from(len);
                let (micros, recording_micros) = (each(running), each(recording));
                return Ok(Timing { micros, recording_micros, chain: len });
            };
            len = longer;
        }
    }
}

/// Runs ever longer chains, from `len` operations up, and gives the first length that will do.
pub(super) async fn lengthen(
    runner: &mut impl Runner,
    length: &Length,
    mut len: u32,
) -> Result<u32> {
    while let Some(longer) = length.next(len, runner.run(len).await?.running) {
        len = longer;
    }
    Ok(len)
}

/// Keeps the GPU under unbroken load, with chains of `len`, for as long as `busy(load)` says.
///
/// `load` is how long the GPU has worked. Every round counts as the quickest, so that a stall, in
/// which the GPU idles, adds nothing.
pub(super) async fn keep_busy(
    runner: &mut impl Runner,
    len: u32,
    busy: impl Fn(Duration) -> bool,
) -> Result<()> {
    let (mut rounds, mut quickest) = (0, Duration::MAX);
    while busy(quickest * rounds) {
        let start = runner.now();
        // Two chains at a time, so that recording the second overlaps running the first.
        runner.submit(len)?;
        runner.run(len).await?;
        let took = runner.now() - start;
        // A round that a coarse clock shows as no time would keep `load` at zero for good.
        if !took.is_zero() {
            (rounds, quickest) = (rounds + 1, quickest.min(took));
        }
    }
    Ok(())
}

/// The upper median of one or more times.
fn median(times: impl Iterator<Item = Duration>) -> Duration {
    let mut times = Vec::from_iter(times);
    times.sort();
    times[times.len() / 2]
}
