//! Where a configuration comes from: the caller, a profile, the Apple table, or rules.

use super::profile::{Entry, Shape, is_stale};
use super::{joined, matrix, shader, vec};
use crate::error::ensure_range;
use crate::gpu::MULTIPROCESSORS;
use crate::tuning::{self, Choice, Config, KV_BUCKET_STARTS, Kernel, Knobs, Origin, Pick};
use crate::{AttentionDesc, Capabilities, PlanOptions, Result};

/// Below this many keys, a split is about one tile.
pub(super) const SHORT_CACHE: u32 = 1024;
/// From this many keys up, the walk takes longer than starting and merging workgroups.
pub(super) const LONG_CACHE: u32 = 4096;
/// From this many keys up, only the speed of the walk counts.
pub(super) const VERY_LONG_CACHE: u32 = 16_384;

/// Each choice for `desc`, with the fewest visible keys that it serves. `desc` is valid.
pub(super) fn by_keys(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    options: &PlanOptions,
) -> Result<Vec<(u32, Choice)>> {
    ensure_range("min_keys", options.min_keys, 0..=desc.keys.into())?;
    let (fewest, most) = (desc.visible_keys(options.min_keys), desc.visible_keys(desc.keys));
    let mut choices = vec![(0, choose(capabilities, desc, fewest, &options.knobs)?)];
    for keys in KV_BUCKET_STARTS.into_iter().filter(|start| (fewest + 1..=most).contains(start)) {
        choices.push((keys, choose(capabilities, desc, keys, &options.knobs)?));
    }
    choices.dedup_by_key(|(_, choice)| *choice);
    Ok(choices)
}

/// The configuration for `keys` visible keys. `desc` is valid.
pub(super) fn choose(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    keys: u32,
    knobs: &Knobs,
) -> Result<Choice> {
    let complete = |knobs: &Knobs| complete(capabilities, desc, keys, knobs);
    let choice = |config, origin, fell_back| Choice { config, origin, fell_back };
    let overridden = *knobs != Knobs::default();
    if !overridden && let Some(config) = tuned(capabilities, desc, keys) {
        return Ok(choice(config, Origin::Profile, false));
    }
    if !capabilities.apple.is_apple() || knobs.kernel == Some(Kernel::Matrix) {
        return Ok(choice(
            complete(knobs)?,
            if overridden { Origin::Override } else { Origin::Default },
            false,
        ));
    }

    let under_knobs = |pick: Pick| Knobs {
        q: knobs.q.or(Some(pick.q)),
        ne: knobs.ne.or(Some(pick.ne)),
        ..*knobs
    };
    let pick =
        tuning::pick(capabilities.apple, desc.k_format, desc.dk, desc.dv, keys, desc.queries);
    let origin = if overridden { Origin::Override } else { Origin::Table(pick.rule) };
    match complete(&under_knobs(pick)) {
        Ok(config) => Ok(choice(config, origin, false)),
        Err(_) => {
            Ok(choice(complete(&under_knobs(tuning::baseline(desc.dk, desc.dv)))?, origin, true))
        }
    }
}

/// The profile's configuration, if it has one that can run here and is not stale.
fn tuned(capabilities: &Capabilities, desc: &AttentionDesc, keys: u32) -> Option<Config> {
    let (profile, shape) = (capabilities.profile.as_ref()?, Shape::from(desc));
    let Entry::Tuned(entry) = profile.get(&shape, keys) else {
        return None;
    };
    // A profile's shapes do not tell apart all that rules out mergers.
    let mergers = joined::check(capabilities, desc, &entry).map_or(0, |()| entry.mergers);
    let config = Config { mergers, ..entry };
    let warning = match shader::check(capabilities, desc, &config) {
        Err(error) => format!("the profile's entry {config} is left unused: {error}"),
        Ok(()) if is_stale(profile, capabilities, &shape, keys, &entry) => {
            "the profile's stale entries are left unused: their shaders have changed; tune again"
                .into()
        }
        Ok(()) => return Some(config),
    };
    profile.warn_once(warning);
    None
}

/// The first configuration that agrees with `knobs` and fits the device, in the kernels' order of preference.
fn complete(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    keys: u32,
    knobs: &Knobs,
) -> Result<Config> {
    shader::check_knobs(knobs)?;
    let vec_knobs = knobs.ne.is_some() || knobs.value_ne.is_some();
    let matrices =
        knobs.kernel.map_or(!vec_knobs && matrix::suits(capabilities, desc, keys), |kernel| {
            kernel == Kernel::Matrix
        });
    let mut candidates = Vec::new();
    if matrices {
        matrix::check_takes(capabilities, desc)?;
        candidates.extend(matrix::candidates(capabilities, desc, keys, knobs));
    }
    if knobs.kernel != Some(Kernel::Matrix) {
        candidates.extend(vec::candidates(capabilities, desc, knobs));
    }
    let wanted = knobs.mergers.or(knobs.config().map(|config| config.mergers));
    let with_mergers = |config: Config| {
        let preferred = wanted.unwrap_or_else(|| joined::default_mergers(desc, keys, &config));
        let fallback = (wanted.is_none() && preferred > 0).then_some(config);
        std::iter::once(Config { mergers: preferred, ..config }).chain(fallback)
    };
    let candidates: Vec<_> = candidates.into_iter().flat_map(with_mergers).collect();
    let check = |config: &Config| shader::check(capabilities, desc, config).map(|()| *config);
    // If none fits, the last and smallest says best what is lacking.
    candidates
        .iter()
        .find_map(|config| check(config).ok())
        .map_or_else(|| check(&candidates[candidates.len() - 1]), Ok)
}

/// The fewest equal shares of `count` that are each at most `most`: their size.
pub(super) fn even_share(count: u32, most: u32) -> u32 {
    count.div_ceil(count.div_ceil(most.max(1)))
}

/// The knob's value if it is set. Otherwise `preferred`, then its halves down to `least`.
pub(super) fn halving(
    knob: Option<u32>,
    preferred: u32,
    least: u32,
) -> impl Iterator<Item = u32> + Clone {
    let next =
        move |value: &u32| (knob.is_none() && *value > least).then(|| value.div_ceil(2).max(least));
    std::iter::successors(Some(knob.unwrap_or(preferred)), next)
}

/// Workgroups that fill the device, if each multiprocessor holds `resident` of them.
pub(super) fn fill(capabilities: &Capabilities, resident: u32) -> u32 {
    resident * if capabilities.software { 4 } else { MULTIPROCESSORS }
}
