//! The real device under the search: compiling, checking and timing candidates.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use web_time::Instant;

use super::comparator::Bench;
use crate::measure::harness::{Purpose, Workload};
use crate::measure::inputs::rotation;
use crate::measure::timer::{self, GpuRunner, Length, Resolution, Runner, Timer};
use crate::measure::workloads::attention::{AttentionWorkload, Inputs, Reference};
use crate::tuning::{Config, Knobs, Shape};
use crate::{
    Attention, AttentionBuffers, BoundAttention, Comparison, Context, Error, Region, Result,
};

/// Keys in the case that candidates are checked on: several tiles, and part of one.
const CHECKED_KEYS: u32 = 1120;
/// The most layers that a chain rotates over, since each candidate binds them all.
const MAX_ROTATION: u32 = 64;
/// Bound candidates that are kept for their next timing.
const KEPT: usize = 8;
/// The most calls, and the longest time, of a chain that only keeps the GPU busy.
const BUSY_CHAIN: (u32, Duration) = (1024, Duration::from_millis(20));

/// The keys that a gigabyte of cache holds.
pub(super) fn keys_in_a_gigabyte(shape: &Shape) -> u32 {
    let bytes = AttentionWorkload::new(shape.desc(16)).bytes();
    bytes.map_or(0, |bytes| ((16 << 30) / bytes) as u32)
}

/// Refuses a shape that is too large for its candidates to be checked.
pub(super) fn admit(context: &Context, shape: &Shape) -> Result<()> {
    Inputs::admit(context, &shape.desc(CHECKED_KEYS), Purpose::Check)
}

/// Refuses a key count that is too large to be timed.
pub(super) fn admit_keys(context: &Context, shape: &Shape, keys: u32) -> Result<()> {
    Inputs::admit(context, &shape.desc(keys), Purpose::Benchmark)
}

pub(super) struct Device {
    began: Instant,
    /// It has no profile, and the candidates' kernels go when it does.
    context: Context,
    resolution: Resolution,
    shape: Shape,
    /// The inputs of the check, their copy on the GPU, and the right output.
    checked: (Inputs, AttentionBuffers, Reference),
    /// The K and V that the layers of every key count are cut from.
    caches: Vec<Region>,
    /// The layers that a chain rotates over, by key count.
    layers: HashMap<u32, Vec<AttentionBuffers>>,
    /// The latest last.
    bound: VecDeque<(Config, u32, Vec<BoundAttention>)>,
    /// Calls so far, which rotate over the layers.
    calls: usize,
}

impl Device {
    pub async fn new(context: &Context, shape: &Shape) -> Result<Self> {
        let began = Instant::now();
        let context = context.detached();
        let workload = AttentionWorkload::new(shape.desc(CHECKED_KEYS));
        let inputs = workload.inputs(&context, Purpose::Check)?;
        let reference = Reference::whole(&inputs)?;
        let buffers = inputs.upload(&context, &inputs.caches(&context, 1)?, 1)?.remove(0);
        Ok(Self {
            began,
            resolution: timer::resolution(&context).await?,
            context,
            shape: *shape,
            checked: (inputs, buffers, reference),
            caches: Vec::new(),
            layers: HashMap::new(),
            bound: VecDeque::new(),
            calls: 0,
        })
    }

    fn workload(&self, config: &Config, keys: u32) -> AttentionWorkload {
        AttentionWorkload::new(self.shape.desc(keys)).with_knobs((*config).into())
    }

    /// Enough layers of `workload` that the GPU's own cache does not hold them.
    fn upload(&mut self, workload: &AttentionWorkload) -> Result<Vec<AttentionBuffers>> {
        let context = &self.context;
        let inputs = workload.inputs(context, Purpose::Benchmark)?;
        let bytes = inputs.layer_bytes();
        // A cache this large evicts itself.
        let count = if bytes >= 256 << 20 { 1 } else { rotation(context, bytes).min(MAX_ROTATION) };
        if self.caches.iter().map(Region::len).sum::<u64>() < u64::from(count) * bytes {
            // The old caches are freed first.
            self.bound.clear();
            self.layers.clear();
            self.caches.clear();
            self.caches = inputs.caches(context, count.into())?;
        }
        inputs.upload(context, &self.caches, count.into())
    }

    fn bind(&mut self, config: &Config, keys: u32) -> Result<Vec<BoundAttention>> {
        let workload = self.workload(config, keys);
        if !self.layers.contains_key(&keys) {
            let layers = self.upload(&workload)?;
            self.layers.insert(keys, layers);
        }
        let plan = workload.plan(&self.context)?;
        self.layers[&keys].iter().map(|layer| plan.bind(layer)).collect()
    }

    /// Compiles the kernels of `configs` side by side. One that fails is compiled again by its check.
    fn compile_all(&self, configs: &[Config]) {
        let workloads = Vec::from_iter(configs.iter().map(|c| self.workload(c, CHECKED_KEYS)));
        let calls = workloads.iter().map(|workload| (workload.desc(), workload.options()));
        drop(Attention::plan_each(&self.context, calls));
    }

    /// Keeps the GPU under unbroken load for as long as `busy(load)` says, so that its clock stays up.
    async fn keep_busy(&self, busy: impl Fn(Duration) -> bool) -> Result<()> {
        if self.context.capabilities().software {
            return Ok(());
        }
        let default = self.workload(&self.choose(0, &Knobs::default())?, CHECKED_KEYS);
        let bound = default.plan(&self.context)?.bind(&self.checked.1)?;
        let mut runner = GpuRunner::new(&self.context, |pass, _| bound.record(pass, CHECKED_KEYS));
        let length = Length::new(BUSY_CHAIN.0, BUSY_CHAIN.1, self.resolution);
        let len = timer::lengthen(&mut runner, &length, 1).await?;
        timer::keep_busy(&mut runner, len, busy).await
    }

    async fn check(&self, config: &Config) -> Result<Comparison> {
        let (context, (inputs, buffers, reference)) = (&self.context, &self.checked);
        // A new output, so that nothing is left of the last candidate's answer.
        let buffers = AttentionBuffers { out: inputs.output(context)?, ..buffers.clone() };
        let bound = self.workload(config, CHECKED_KEYS).plan(context)?.bind(&buffers)?;
        context.run(|pass| bound.record(pass, CHECKED_KEYS)).await?;
        reference.expected_in(&buffers.out)?.compare(context).await
    }
}

impl Bench for Device {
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

    fn choose(&self, keys: u32, knobs: &Knobs) -> Result<Config> {
        let desc = self.shape.desc(keys);
        Ok(Attention::choose(self.context.capabilities(), &desc, keys, knobs)?.config)
    }

    #[cfg(not(target_family = "wasm"))]
    async fn compile(&mut self, configs: &[Config]) -> Result<()> {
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
    async fn compile(&mut self, configs: &[Config]) -> Result<()> {
        self.compile_all(configs);
        for config in configs {
            self.check(config).await.ok();
        }
        Ok(())
    }

    async fn warm_up(&mut self) -> Result<()> {
        self.keep_busy(|load| load < Timer::default().warm_up).await
    }

    async fn is_right(&mut self, config: &Config) -> Result<bool> {
        let fault = match self.check(config).await {
            Ok(comparison) if comparison.within(AttentionWorkload::TOLERANCE) => return Ok(true),
            Ok(comparison) => comparison.to_string(),
            Err(Error::Driver(message)) => message,
            Err(error) => return Err(error),
        };
        log::warn!("{config} fails its check for {}, and is left out: {fault}", self.shape);
        Ok(false)
    }

    async fn run(&mut self, config: &Config, keys: u32, chain: u32) -> Result<Duration> {
        let kept = self.bound.iter().position(|bound| (bound.0, bound.1) == (*config, keys));
        let layers = match kept.and_then(|index| self.bound.remove(index)) {
            Some((_, _, layers)) => layers,
            None => self.bind(config, keys)?,
        };
        let mut runner = GpuRunner::new(&self.context, |pass, _| {
            self.calls += 1;
            layers[self.calls % layers.len()].record(pass, keys)
        });
        let took = runner.run(chain).await?.running;
        self.bound.push_back((*config, keys, layers));
        if self.bound.len() > KEPT {
            self.bound.pop_front();
        }
        Ok(took)
    }
}
