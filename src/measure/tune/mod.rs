//! Finding the fastest attention configurations for the device at hand.

mod comparator;
mod device;
mod moves;
mod outcome;
mod search;
#[cfg(test)]
mod tests;

use std::time::Duration;

use web_time::Instant;

use self::device::Device;
pub use self::outcome::{TunedCell, TunedTime};
use crate::tuning::{Entry, KV_BUCKET_STARTS, Knobs, Profile, Shape};
use crate::{Attention, Context, Result};

/// A shape is given at least this long, or what is left, even if others then go without.
const LEAST_SHARE: Duration = Duration::from_secs(15);

/// How to [`tune`].
#[derive(Clone, Copy, Debug)]
pub struct TuneOptions {
    /// The time for all shapes together. The tuner stops sooner if it has converged.
    pub budget: Duration,
    /// The most keys that will be attended. KV buckets beyond are left alone.
    pub keys: u32,
    /// Where the search starts, in place of the defaults and the profile. Rules fill in the rest.
    pub start: Knobs,
    /// Whether to skip the shapes that the context's profile has already. Stale entries do not count.
    pub resume: bool,
}

impl Default for TuneOptions {
    fn default() -> Self {
        Self {
            budget: Duration::from_secs(60),
            keys: 131_072,
            start: Knobs::default(),
            resume: false,
        }
    }
}

/// What [`tune`] tells its caller.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// The search goes on.
    Searching {
        /// The shape in hand.
        shape: &'a Shape,
        /// The kernels compiled for it so far.
        kernels: usize,
        /// The time spent of the budget.
        elapsed: Duration,
    },
    /// A shape is done. Saving its cells now lets a sweep resume after an interruption.
    Tuned {
        /// The shape.
        shape: &'a Shape,
        /// The KV buckets that there was time to measure.
        cells: &'a [TunedCell],
    },
}

/// Searches the knobs for each of `shapes`, and returns the context's profile with the results added.
///
/// Every kernel is checked against the CPU reference before it is timed. A winner is kept only if a
/// second measurement finds it 5% faster than the default over its bucket, and slower nowhere in it.
/// What the budget does not reach stays as it was.
///
/// ```no_run
/// use wgquant::measure::{TuneOptions, tune};
/// use wgquant::{AttentionDesc, Context, Format};
/// # async fn example(context: Context) -> wgquant::Result<()> {
///
/// let desc = AttentionDesc::new(32, 8, 128, 32_768, Format::Q8_0);
/// let profile = tune(&context, &[(&desc).into()], &TuneOptions::default(), |_| {}).await?;
/// let text = profile.to_string(); // For the next run's `Profile::parse`.
/// let context = context.with_profile(profile);
/// # Ok(()) }
/// ```
pub async fn tune(
    context: &Context,
    shapes: &[Shape],
    options: &TuneOptions,
    mut progress: impl FnMut(Progress<'_>),
) -> Result<Profile> {
    let began = Instant::now();
    for shape in shapes {
        device::admit(context, shape)?;
        Attention::choose(context.capabilities(), &shape.desc(1), 1, &options.start)?;
    }
    let known = context.capabilities().profile.as_deref().cloned();
    let mut profile = known.unwrap_or_else(|| Profile::new(&context.device_key()));
    let fresh = options.resume.then(|| profile.without_stale(context.capabilities()));
    let queue = queue(shapes, fresh.as_ref().unwrap_or(&profile), options);
    for (done, shape) in queue.iter().enumerate() {
        let left = options.budget.saturating_sub(began.elapsed());
        if left.is_zero() || (done > 0 && left < LEAST_SHARE.min(options.budget) / 2) {
            break;
        }
        let task = search::Task {
            shape: *shape,
            keys: most_keys(context, shape, options.keys),
            starts: starts(shape, &profile, options),
            budget: (left / (queue.len() - done) as u32).max(LEAST_SHARE).min(left),
        };
        let searching =
            |kernels| progress(Progress::Searching { shape, kernels, elapsed: began.elapsed() });
        let mut device = Device::new(context, shape).await?;
        let cells = search::search(&mut device, &task, searching).await?;
        for cell in &cells {
            profile.set_measured(context.capabilities(), *shape, cell.from_keys, cell.entry)?;
        }
        progress(Progress::Tuned { shape, cells: &cells });
    }
    Ok(profile)
}

/// The shapes to tune, each once. A resumed sweep takes those with the most untuned buckets first.
fn queue(shapes: &[Shape], profile: &Profile, options: &TuneOptions) -> Vec<Shape> {
    let mut seen = std::collections::HashSet::new();
    let mut queue: Vec<_> = shapes.iter().copied().filter(|shape| seen.insert(*shape)).collect();
    if options.resume {
        let untuned = |shape: &Shape| {
            let starts = KV_BUCKET_STARTS.into_iter().filter(|keys| *keys <= options.keys);
            starts.filter(|keys| profile.get(shape, *keys) == Entry::Untuned).count()
        };
        queue.retain(|shape| untuned(shape) > 0);
        queue.sort_by_key(|shape| std::cmp::Reverse(untuned(shape)));
    }
    queue
}

/// `wanted` keys, or fewer where the caches would be too large.
fn most_keys(context: &Context, shape: &Shape, wanted: u32) -> u32 {
    let keys = wanted.min(device::keys_in_a_gigabyte(shape).clamp(1 << 15, 1 << 20));
    let buckets = KV_BUCKET_STARTS.into_iter().enumerate().filter(|(_, from)| *from <= keys);
    for (bucket, from_keys) in buckets.skip(1) {
        let fits = |keys| device::admit_keys(context, shape, keys);
        if let Err(error) = search::key_counts(bucket, keys).into_iter().try_for_each(fits) {
            log::warn!("{from_keys} keys and more are left out for {shape}: {error}");
            return from_keys - 1;
        }
    }
    keys
}

/// The caller's start, or else the default and the earlier winners.
fn starts(shape: &Shape, profile: &Profile, options: &TuneOptions) -> Vec<Knobs> {
    let earlier = KV_BUCKET_STARTS.into_iter().filter_map(|keys| match profile.get(shape, keys) {
        Entry::Tuned(config) if options.start == Knobs::default() => Some(config.into()),
        _ => None,
    });
    [options.start].into_iter().chain(earlier).collect()
}
