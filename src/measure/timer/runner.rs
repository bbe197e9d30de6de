//! Running chains on the device, by the wall clock.

use std::time::Duration;

use web_time::Instant;

use super::length::Resolution;
use crate::gpu::{begin_pass, lost};
use crate::{Context, Result};

const IN_BROWSER: bool = cfg!(target_family = "wasm");
/// The most operations in one submit. A browser encodes a whole submit again, in another process,
/// before the GPU starts on it. With short ones, it does that while the GPU runs the one before.
const MAX_SUBMIT: u32 = if IN_BROWSER { 256 } else { u32::MAX };
/// How often Chromium asks whether the GPU is done. An empty chain may not have to wait for that.
const BROWSER_POLLING: Duration = Duration::from_millis(2);
/// How long the CPU spins for a chain before it sleeps.
const LONGEST_SPIN: Duration = Duration::from_millis(50);

/// The times of one chain.
#[derive(Clone, Copy, Debug)]
pub(in crate::measure) struct Lap {
    /// The CPU's time to record it.
    pub recording: Duration,
    /// From its submit to its completion.
    pub running: Duration,
}

/// A clock, and a device that runs chains of one operation. Tests put a model in its place.
pub(in crate::measure) trait Runner {
    /// The time since it was made.
    fn now(&self) -> Duration;
    /// Submits a chain, and does not wait for it.
    fn submit(&mut self, len: u32) -> Result<()>;
    /// Submits a chain, and waits for it.
    async fn run(&mut self, len: u32) -> Result<Lap>;
}

/// The real device, whose chains `record(pass, index)` records call by call.
pub(in crate::measure) struct GpuRunner<'a, F> {
    context: &'a Context,
    record: F,
    began: Instant,
}

impl<'a, F: FnMut(&mut wgpu::ComputePass<'_>, u32) -> Result<()>> GpuRunner<'a, F> {
    pub fn new(context: &'a Context, record: F) -> Self {
        Self { context, record, began: Instant::now() }
    }

    /// Submits a chain. Gives the time that recording took, and the moment of the first submit.
    fn send(&mut self, len: u32) -> Result<(Duration, Instant)> {
        let Self { context, record, .. } = self;
        context.catch(|| {
            let (mut recording, mut first) = (Duration::ZERO, None);
            for from in (0..len).step_by(MAX_SUBMIT as usize) {
                let start = Instant::now();
                let mut encoder = context.device().create_command_encoder(&Default::default());
                let mut pass = begin_pass(&mut encoder);
                (from..len).take(MAX_SUBMIT as usize).try_for_each(|i| record(&mut pass, i))?;
                drop(pass);
                let commands = encoder.finish();
                let submitted = Instant::now();
                context.queue().submit([commands]);
                recording += submitted - start;
                first.get_or_insert(submitted);
            }
            Ok((recording, first.unwrap_or_else(Instant::now)))
        })?
    }
}

impl<F: FnMut(&mut wgpu::ComputePass<'_>, u32) -> Result<()>> Runner for GpuRunner<'_, F> {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn submit(&mut self, len: u32) -> Result<()> {
        self.send(len).map(drop)
    }

    async fn run(&mut self, len: u32) -> Result<Lap> {
        let (recording, submitted) = self.send(len)?;
        Ok(Lap { recording, running: completion(self.context, submitted).await? - submitted })
    }
}

/// The moment at which all submitted work is reported as done.
async fn completion(context: &Context, submitted: Instant) -> Result<Instant> {
    let (sender, mut receiver) = futures_channel::oneshot::channel();
    context.queue().on_submitted_work_done(move || _ = sender.send(Instant::now()));
    // Waking from a blocking wait can take 0.1 ms, so this spins, as CUDA and ggml do. A software
    // driver needs the core, and a browser needs its event loop.
    let spins = !context.capabilities().software && !IN_BROWSER;
    while spins && submitted.elapsed() < LONGEST_SPIN {
        context.device().poll(wgpu::PollType::Poll).map_err(lost)?;
        if let Some(done) = receiver.try_recv().map_err(lost)? {
            return Ok(done);
        }
    }
    context.wait()?;
    receiver.await.map_err(lost)
}

/// Measures the clock's step and, in a browser, how late completions are reported.
pub(in crate::measure) async fn resolution(context: &Context) -> Result<Resolution> {
    let step = |_| {
        let start = Instant::now();
        std::iter::repeat_with(|| start.elapsed()).find(|elapsed| !elapsed.is_zero())
    };
    let clock_step = (0..3).filter_map(step).min().unwrap_or_default();
    if !IN_BROWSER {
        return Ok(Resolution { clock_step, latency: Duration::ZERO });
    }
    let mut empty = GpuRunner::new(context, |_, _| Ok(()));
    // The first may wait for earlier work.
    let least = empty.run(1).await?.running.min(empty.run(1).await?.running);
    Ok(Resolution { clock_step, latency: least.max(BROWSER_POLLING) })
}
