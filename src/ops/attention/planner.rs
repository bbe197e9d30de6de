//! Where a configuration comes from: the caller, a profile, the Apple table, or a kernel's rules.

use super::config::Config;
use super::knobs::{Kernel, Knobs};
use super::profile::Shape;
use super::{fused_merge, matrix, vec};
use crate::apple::{self, KV_BUCKET_STARTS, Pick};
use crate::error::ensure_range;
use crate::ops::choice::{Choice, Origin};
use crate::{AttentionDesc, Capabilities, Result};

/// How to plan attention, beyond what it computes.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlanOptions {
    /// Knobs that override the table and the defaults. If they exceed the device's limits, planning fails.
    pub knobs: Knobs,
    /// The fewest keys worth tuning for. Fewer still work, but no kernel is compiled for their sake.
    pub min_keys: u32,
}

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
    knobs.check()?;
    let knobs = &knobs.resolved()?;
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
    let pick = apple::pick(capabilities.apple, desc.k_format, desc.dk, desc.dv, keys, desc.queries);
    let origin = if overridden { Origin::Override } else { Origin::Table(pick.rule) };
    match complete(&under_knobs(pick)) {
        Ok(config) => Ok(choice(config, origin, false)),
        Err(_) => {
            Ok(choice(complete(&under_knobs(apple::baseline(desc.dk, desc.dv)))?, origin, true))
        }
    }
}

/// The profile's configuration, if it has one that can run here and is not stale.
fn tuned(capabilities: &Capabilities, desc: &AttentionDesc, keys: u32) -> Option<Config> {
    capabilities.profile.as_ref()?.usable(capabilities, &Shape::from(desc), keys, |entry| {
        // A profile's shapes do not tell apart all that rules out mergers.
        let config = entry.check(capabilities, desc).map_or(entry.with_mergers(0), |()| entry);
        config.check(capabilities, desc).map(|()| config)
    })
}

/// The first configuration that agrees with `knobs` and fits the device, in the kernels' order of preference.
fn complete(
    capabilities: &Capabilities,
    desc: &AttentionDesc,
    keys: u32,
    knobs: &Knobs,
) -> Result<Config> {
    let kernel = knobs.resolved()?.kernel;
    let mut candidates = Vec::new();
    if kernel.map_or_else(|| matrix::suits(capabilities, desc, keys), |one| one == Kernel::Matrix) {
        let configs = matrix::candidates(capabilities, desc, keys, knobs)?;
        candidates.extend(configs.into_iter().map(Config::Matrix));
    }
    if kernel != Some(Kernel::Matrix) {
        candidates
            .extend(vec::candidates(capabilities, desc, keys, knobs).into_iter().map(Config::Vec));
    }
    let wanted = knobs.mergers.or(knobs.config().map(|config| config.mergers));
    let with_mergers = |config: Config| {
        let preferred = wanted.unwrap_or_else(|| fused_merge::default_mergers(desc, keys, &config));
        let fallback = (wanted.is_none() && preferred > 0).then_some(config);
        std::iter::once(config.with_mergers(preferred)).chain(fallback)
    };
    let candidates: Vec<_> = candidates.into_iter().flat_map(with_mergers).collect();
    let check = |config: &Config| config.check(capabilities, desc).map(|()| *config);
    // If none fits, the last and smallest says best what is lacking.
    candidates
        .iter()
        .find_map(|config| check(config).ok())
        .map_or_else(|| check(&candidates[candidates.len() - 1]), Ok)
}
