//! The real device under the search: compiling, checking and timing candidates.

use std::collections::VecDeque;
use std::time::Duration;

use half::f16;
use web_time::Instant;

use super::stopwatch::Bench;
use crate::measure::timing::{clock_step, run_chain, submit_chain};
use crate::measure::{Timer, rotation, sampled};
use crate::problem::Layout;
use crate::tuning::{Config, Knobs, Shape};
use crate::{
    Attention, AttentionBuffers, AttentionCase, AttentionDesc, BoundAttention, Context, Error,
    MaskDesc, PlanOptions, Region, Result, compare, cpu,
};

/// Keys in the case that candidates are checked on: several tiles, and part of one.
const CHECKED_KEYS: u32 = 1120;
/// The numeric contract's bound on the NMSE.
const TOLERANCE: f64 = 1e-5;
/// The most caches that a chain rotates over, since each candidate binds them all.
const MAX_ROTATION: u32 = 64;
/// Bound candidates that are kept for their next timing.
const KEPT: usize = 8;

/// What is timed: a contiguous cache under a mask, as in `wgquant bench` and in ggml's sweep.
pub(super) fn desc(shape: &Shape, keys: u32) -> AttentionDesc {
    let &Shape { k_format, v_format, dk, dv, heads, kv_heads, queries, sequences } = shape;
    AttentionDesc {
        queries,
        sequences,
        dv,
        v_format,
        mask: Some(MaskDesc::default()),
        // Every length then has the same alignment, and so the same kernel.
        ..AttentionDesc::new(heads, kv_heads, dk, keys.next_multiple_of(16), k_format)
    }
}

/// `wanted` keys, or as many as a gigabyte of cache holds if that still reaches the last bucket.
pub(super) fn most_keys(shape: &Shape, wanted: u32) -> u32 {
    let bytes =
        Layout::new(&desc(shape, 16)).map_or(1, |layout| layout.k.bytes() + layout.v.bytes());
    wanted.min(((16 << 30) / bytes).clamp(1 << 15, 1 << 20) as u32)
}

pub(super) struct Device {
    began: Instant,
    /// It has no profile, and the candidates' kernels go when it does.
    context: Context,
    shape: Shape,
    /// The inputs of the check, and the reference's answer.
    checked: AttentionBuffers,
    expected: Vec<f32>,
    /// Random rows of K and of V that caches are cut from, and a mask of zeros.
    pools: [Region; 3],
    /// The latest last.
    bound: VecDeque<(Config, u32, Vec<BoundAttention>)>,
    /// Calls so far, which rotate over the caches.
    calls: usize,
}

impl Device {
    pub fn new(context: &Context, shape: &Shape) -> Result<Self> {
        let began = Instant::now();
        let context = context.detached();
        let mut case = AttentionCase::sample(&desc(shape, CHECKED_KEYS), 1)?;
        case.mask.iter_mut().step_by(13).for_each(|bias| *bias = f16::NEG_INFINITY);
        let options = PlanOptions { min_keys: CHECKED_KEYS, ..PlanOptions::default() };
        Ok(Self {
            began,
            checked: Attention::plan_with(&context, &case.desc, &options)?.upload(&case.data())?,
            expected: cpu::attention(&case.desc, &case.data())?.values,
            context,
            shape: *shape,
            pools: Default::default(),
            bound: VecDeque::new(),
            calls: 0,
        })
    }

    /// Binds `config` to enough caches of `keys` keys that the GPU's own cache does not hold them.
    fn bind(&mut self, config: &Config, keys: u32) -> Result<Vec<BoundAttention>> {
        let (context, desc) = (&self.context, desc(&self.shape, keys));
        let layout = Layout::new(&desc)?;
        let bytes = [layout.k.bytes(), desc.v_format.map_or(0, |_| layout.v.bytes())];
        let caches = rotation(context, bytes[0] + bytes[1]).min(MAX_ROTATION);
        // A cache this large evicts itself.
        let caches = if bytes[0] + bytes[1] >= 256 << 20 { 1 } else { u64::from(caches) };
        let [k, v, mask] = &mut self.pools;
        let operands = [(&mut *k, desc.k_format, desc.dk), (&mut *v, desc.value_format(), desc.dv)];
        for (seed, ((pool, format, len), bytes)) in (0..).zip(operands.into_iter().zip(bytes)) {
            if pool.len() < caches * bytes {
                self.bound.clear();
                *pool = Region::default();
                let rows = caches * bytes / format.bytes_for(len.into())?;
                *pool = sampled(context, format, seed, rows.try_into().unwrap_or(u32::MAX), len)?.0;
            }
        }
        let mask_bytes = layout.mask.map_or(0, |mask| mask.bytes());
        if mask.len() < mask_bytes {
            *mask = context.allocate(mask_bytes, 2 * u64::from(desc.keys))?;
        }
        let plan = plan(context, &self.shape, keys, config)?;
        let cache = |index: u64| {
            let [k, v] = [(&*k, bytes[0]), (&*v, bytes[1])]
                .map(|(pool, bytes)| pool.slice(index * bytes..(index + 1) * bytes));
            plan.bind(&AttentionBuffers { k, v, mask: mask.clone(), ..self.checked.clone() })
        };
        (0..caches).map(cache).collect()
    }

    /// Keeps the GPU under unbroken load for as long as `busy` says, so that its clock stays up.
    async fn keep_busy(&mut self, busy: impl Fn() -> bool) -> Result<()> {
        if self.context.capabilities().software {
            return Ok(());
        }
        let default = self.choose(0, &Knobs::default())?;
        let bound =
            plan(&self.context, &self.shape, CHECKED_KEYS, &default)?.bind(&self.checked)?;
        let mut record = |pass: &mut wgpu::ComputePass<'_>, _| bound.record(pass, CHECKED_KEYS);
        let mut chain = 1;
        while busy() {
            submit_chain(&self.context, chain, &mut record)?;
            let (_, took) = run_chain(&self.context, chain, &mut record).await?;
            if took < Duration::from_millis(10) && chain < 1024 {
                chain *= 2;
            }
        }
        Ok(())
    }

    async fn output(&self, config: &Config) -> Result<Vec<f32>> {
        // A new output, so that nothing is left of the last candidate's answer.
        let out = self.context.allocate(self.checked.out.len(), 4 * u64::from(self.shape.dv))?;
        let buffers = AttentionBuffers { out, ..self.checked.clone() };
        let bound = plan(&self.context, &self.shape, CHECKED_KEYS, config)?.bind(&buffers)?;
        self.context.run(|pass| bound.record(pass, CHECKED_KEYS)).await?;
        self.context.download(&buffers.out).await
    }
}

fn plan(context: &Context, shape: &Shape, keys: u32, config: &Config) -> Result<Attention> {
    let options = PlanOptions { knobs: (*config).into(), min_keys: keys };
    Attention::plan_with(context, &desc(shape, keys), &options)
}

impl Bench for Device {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn clock_step(&self) -> Duration {
        clock_step()
    }

    fn parallelism(&self) -> usize {
        // A software driver compiles on first use, and a browser has no threads.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        if self.context.capabilities().software { 1 } else { (cores - 1).clamp(1, 16) }
    }

    fn choose(&self, keys: u32, knobs: &Knobs) -> Result<Config> {
        let desc = desc(&self.shape, keys.max(1));
        Ok(Attention::choose(self.context.capabilities(), &desc, keys, knobs)?.config)
    }

    async fn compile(&mut self, configs: &[Config]) -> Result<()> {
        #[cfg(not(target_family = "wasm"))]
        {
            // A kernel that fails here, or gets no thread, is compiled again by its check.
            let spawn = |&config: &Config| {
                let (context, shape) = (self.context.clone(), self.shape);
                let compile = move || drop(plan(&context, &shape, CHECKED_KEYS, &config));
                std::thread::Builder::new()
                    .stack_size(crate::gpu::COMPILER_STACK)
                    .spawn(compile)
                    .ok()
            };
            let threads: Vec<_> = configs.iter().filter_map(spawn).collect();
            let busy = self.keep_busy(|| threads.iter().any(|thread| !thread.is_finished())).await;
            threads.into_iter().for_each(|thread| drop(thread.join()));
            busy?;
        }
        if cfg!(target_family = "wasm") {
            for config in configs {
                self.output(config).await.ok();
            }
        }
        Ok(())
    }

    async fn warm_up(&mut self) -> Result<()> {
        let began = Instant::now();
        self.keep_busy(|| began.elapsed() < Timer::default().warm_up).await
    }

    async fn is_right(&mut self, config: &Config) -> Result<bool> {
        let fault = match self.output(config).await {
            Ok(found) => match compare(&found, &self.expected, self.shape.dv as usize)? {
                comparison if comparison.within(TOLERANCE) => return Ok(true),
                comparison => comparison.to_string(),
            },
            Err(Error::Driver(message)) => message,
            Err(error) => return Err(error),
        };
        log::warn!("{config} fails its check for {}, and is left out: {fault}", self.shape);
        Ok(false)
    }

    async fn run(&mut self, config: &Config, keys: u32, chain: u32) -> Result<Duration> {
        let kept = self.bound.iter().position(|bound| (bound.0, bound.1) == (*config, keys));
        let caches = match kept.and_then(|index| self.bound.remove(index)) {
            Some((_, _, caches)) => caches,
            None => self.bind(config, keys)?,
        };
        let mut record = |pass: &mut wgpu::ComputePass<'_>, _| {
            self.calls += 1;
            caches[self.calls % caches.len()].record(pass, keys)
        };
        let (_, took) = run_chain(&self.context, chain, &mut record).await?;
        self.bound.push_back((*config, keys, caches));
        if self.bound.len() > KEPT {
            self.bound.pop_front();
        }
        Ok(took)
    }
}
