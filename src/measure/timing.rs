//! Wall-clock timing of chains of operations. It needs no timestamp queries.

use std::time::Duration;

use web_time::Instant;

use crate::error::ensure_range;
use crate::gpu::{begin_pass, lost};
use crate::{Context, Result};

/// A chain is repeated within its pass until it spans this many steps of the clock.
const CLOCK_STEPS: u32 = 50;
/// The most operations that a coarse clock can put in one pass.
const MAX_CHAIN: u32 = 1 << 14;
/// How long the CPU spins for a chain before it sleeps.
const LONGEST_SPIN: Duration = Duration::from_millis(50);

/// Times an operation as the median, from submit to completion, of a chain of them in one pass.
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
    /// Indices count from 0 in each pass. They stay below `chain`, even where a coarse clock makes
    /// the pass longer than that.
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
        let mut record = |pass: &mut wgpu::ComputePass<'_>, index| record(pass, index % chain);

        let shortest = clock_step() * CLOCK_STEPS;
        let mut len = 1;
        loop {
            let (_, took) = run_chain(context, len, &mut record).await?;
            len = match took {
                _ if took < shortest && len < MAX_CHAIN => (2 * len).min(MAX_CHAIN),
                _ if 2 * took <= self.longest_chain && len < chain => (2 * len).min(chain),
                _ => break,
            };
        }

        let start = Instant::now();
        while start.elapsed() < self.warm_up {
            // Two chains at a time, so that recording the second overlaps running the first.
            submit_chain(context, len, &mut record)?;
            run_chain(context, len, &mut record).await?;
        }
        let (mut recordings, mut runs) = (Vec::new(), Vec::new());
        for _ in 0..self.samples {
            let (recording, run) = run_chain(context, len, &mut record).await?;
            recordings.push(recording);
            runs.push(run);
        }
        let each = |mut times: Vec<Duration>| {
            times.sort();
            times[times.len() / 2].as_secs_f64() * 1e6 / f64::from(len)
        };
        Ok(Timing { micros: each(runs), recording_micros: each(recordings), chain: len })
    }
}

/// The smallest advance that the clock shows. Browsers coarsen theirs to 0.1 ms or more.
pub(super) fn clock_step() -> Duration {
    let step = |_| {
        let start = Instant::now();
        std::iter::repeat_with(|| start.elapsed()).find(|elapsed| !elapsed.is_zero())
    };
    (0..3).filter_map(step).min().unwrap_or_default()
}

/// Submits `len` operations. Gives the time that recording took, and the moment of the submit.
pub(super) fn submit_chain(
    context: &Context,
    len: u32,
    record: &mut impl FnMut(&mut wgpu::ComputePass<'_>, u32) -> Result<()>,
) -> Result<(Duration, Instant)> {
    context.catch(|| {
        let start = Instant::now();
        let mut encoder = context.device().create_command_encoder(&Default::default());
        let mut pass = begin_pass(&mut encoder);
        (0..len).try_for_each(|index| record(&mut pass, index))?;
        drop(pass);
        let commands = encoder.finish();
        let submitted = Instant::now();
        context.queue().submit([commands]);
        Ok((submitted - start, submitted))
    })?
}

/// Runs `len` operations. Gives the times that recording and running took.
pub(super) async fn run_chain(
    context: &Context,
    len: u32,
    record: &mut impl FnMut(&mut wgpu::ComputePass<'_>, u32) -> Result<()>,
) -> Result<(Duration, Duration)> {
    let (recording, submitted) = submit_chain(context, len, record)?;
    let (sender, mut receiver) = futures_channel::oneshot::channel();
    context.queue().on_submitted_work_done(move || _ = sender.send(Instant::now()));
    // Waking from a blocking wait can take 0.1 ms, so this spins, as CUDA and ggml do. A software
    // driver needs the core, and a browser needs its event loop.
    let spins = !context.capabilities().software && !cfg!(target_family = "wasm");
    while spins && submitted.elapsed() < LONGEST_SPIN {
        context.device().poll(wgpu::PollType::Poll).map_err(lost)?;
        if let Some(done) = receiver.try_recv().map_err(lost)? {
            return Ok((recording, done - submitted));
        }
    }
    context.wait()?;
    let done = receiver.await.map_err(lost)?;
    Ok((recording, done - submitted))
}
