//! The real device under the search: compiling, checking and timing candidates.

use std::collections::VecDeque;
use std::time::Duration;

use web_time::Instant;

use super::comparator::Bench;
use super::space::{Rig, Space};
use crate::measure::timer::{self, GpuRunner, Length, Resolution, Runner, Timer};
use crate::{Capabilities, Comparison, Context, Error, Result};

/// Bound candidates that are kept for their next timing.
const KEPT: usize = 8;
/// The most calls, and the longest time, of a chain that only keeps the GPU busy.
const BUSY_CHAIN: (u32, Duration) = (1024, Duration::from_millis(20));

/// The calls that a chain rotates over.
type Calls<S> = Vec<<<S as Space>::Rig as Rig<S>>::Call>;

pub(super) struct Device<S: Space> {
    began: Instant,
    /// It has no profile, and the candidates' kernels go when it does.
    context: Context,
    resolution: Resolution,
    shape: S,
    rig: S::Rig,
    /// By configuration and size, the latest last.
    bound: VecDeque<(S::Config, u32, Calls<S>)>,
    /// Calls so far, which rotate over the inputs.
    calls: usize,
}

impl<S: Space> Device<S> {
    pub async fn new(context: &Context, shape: &S) -> Result<Self> {
        let (began, context) = (Instant::now(), context.detached());
        Ok(Self {
            began,
            rig: S::Rig::new(&context, shape)?,
            resolution: timer::resolution(&context).await?,
            context,
            shape: *shape,
            bound: VecDeque::new(),
            calls: 0,
        })
    }

    /// Compiles the kernels of `configs` side by side. One that fails is compiled again by its check.
    fn compile_all(&self, configs: &[S::Config]) {
        let shader =
            |config| self.shape.shader(self.capabilities(), S::Rig::CHECKED_SIZE, config).ok();
        drop(self.context.compile_all(&Vec::from_iter(configs.iter().filter_map(shader))));
    }

    /// Keeps the GPU under unbroken load for as long as `busy(load)` says, so that its clock stays up.
    async fn keep_busy(&self, busy: impl Fn(Duration) -> bool) -> Result<()> {
        if self.context.capabilities().software {
            return Ok(());
        }
        let (call, _) = self.rig.checked(&self.context, &self.choose(0, &S::Knobs::default())?)?;
        let mut runner = GpuRunner::new(&self.context, |pass, _| {
            S::Rig::record(&call, pass, S::Rig::CHECKED_SIZE)
        });
        let length = Length::new(BUSY_CHAIN.0, BUSY_CHAIN.1, self.resolution);
        let len = timer::lengthen(&mut runner, &length, 1).await?;
        timer::keep_busy(&mut runner, len, busy).await
    }

    async fn check(&self, config: &S::Config) -> Result<Comparison> {
        let (call, expected) = self.rig.checked(&self.context, config)?;
        self.context.run(|pass| S::Rig::record(&call, pass, S::Rig::CHECKED_SIZE)).await?;
        expected.compare(&self.context).await
    }
}

impl<S: Space> Bench<S> for Device<S> {
    fn capabilities(&self) -> &Capabilities {
        self.context.capabilities()
    }

    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn resolution(&self) -> Resolution {
        self.resolution
    }

    fn parallelism(&self) -> usize {
        // A software driver compiles on first use, and a browser has no threads.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        if self.context.capabilities().software { 1 } else { (cores - 1).clamp(1, 16) }
    }

    fn choose(&self, size: u32, knobs: &S::Knobs) -> Result<S::Config> {
        self.shape.choose(self.capabilities(), size, knobs)
    }

    #[cfg(not(target_family = "wasm"))]
    async fn compile(&mut self, configs: &[S::Config]) -> Result<()> {
        use std::sync::mpsc::{TryRecvError, channel};
        use std::thread::{Builder, scope};

        let (device, (compiling, receiver)) = (&*self, channel::<()>());
        let busy = move |_| receiver.try_recv() == Err(TryRecvError::Empty);
        scope(|scope| {
            // If this gets no thread or fails, the GPU only idles, and the next timing shows why.
            drop(Builder::new().spawn_scoped(scope, || pollster::block_on(device.keep_busy(busy))));
            device.compile_all(configs);
            drop(compiling);
        });
        Ok(())
    }

    /// A browser compiles in the background, and a kernel's first run waits for that.
    #[cfg(target_family = "wasm")]
    async fn compile(&mut self, configs: &[S::Config]) -> Result<()> {
        self.compile_all(configs);
        for config in configs {
            self.check(config).await.ok();
        }
        Ok(())
    }

    async fn warm_up(&mut self) -> Result<()> {
        self.keep_busy(|load| load < Timer::default().warm_up).await
    }

    async fn is_right(&mut self, config: &S::Config) -> Result<bool> {
        let fault = match self.check(config).await {
            Ok(comparison) if comparison.within(S::Rig::TOLERANCE) => return Ok(true),
            Ok(comparison) => comparison.to_string(),
            Err(Error::Driver(message)) => message,
            Err(error) => return Err(error),
        };
        log::warn!("{config} fails its check for {}, and is left out: {fault}", self.shape);
        Ok(false)
    }

    async fn run(&mut self, config: &S::Config, size: u32, chain: u32) -> Result<Duration> {
        let kept = self.bound.iter().position(|bound| (bound.0, bound.1) == (*config, size));
        let calls = match kept.and_then(|index| self.bound.remove(index)) {
            Some((_, _, calls)) => calls,
            None => self.rig.timed(&self.context, config, size, || self.bound.clear())?,
        };
        let mut runner = GpuRunner::new(&self.context, |pass, _| {
            self.calls += 1;
            S::Rig::record(&calls[self.calls % calls.len()], pass, size)
        });
        let took = runner.run(chain).await?.running;
        self.bound.push_back((*config, size, calls));
        if self.bound.len() > KEPT {
            self.bound.pop_front();
        }
        Ok(took)
    }
}
