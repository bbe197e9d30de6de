//! Where a configuration comes from: the caller, a profile, or the rules.

use super::config::MatvecConfig;
use super::desc::{MAX_VECTORS, MatvecDesc};
use super::knobs::MatvecKnobs;
use super::rules::default_config;
use super::shape::MatvecShape;
use crate::error::ensure_range;
use crate::ops::choice::{Choice, Origin};
use crate::ops::rows::row_bytes;
use crate::shader::Shader;
use crate::{Capabilities, Result};

/// How to plan a product, beyond what it computes.
#[derive(Clone, Copy, Debug, Default)]
pub struct MatvecOptions {
    /// Knobs that override the profile and the defaults. If they exceed the device's limits, planning fails.
    pub knobs: MatvecKnobs,
}

/// Checks `desc`, and chooses a configuration that fits the device.
pub(super) fn choose(
    capabilities: &Capabilities,
    desc: &MatvecDesc,
    knobs: &MatvecKnobs,
) -> Result<Choice<MatvecConfig>> {
    check(desc)?;
    let fit = |config: MatvecConfig| config.check(capabilities, desc).map(|()| config);
    let tuned =
        || capabilities.profile.as_ref()?.usable(capabilities, &MatvecShape::from(desc), 0, fit);
    let (config, origin) = if *knobs != MatvecKnobs::default() {
        (
            fit(complete(knobs, default_config(capabilities, desc, knobs.integer_dots)))?,
            Origin::Override,
        )
    } else if let Some(config) = tuned() {
        (config, Origin::Profile)
    } else {
        (fit(default_config(capabilities, desc, None))?, Origin::Default)
    };
    Ok(Choice { config, origin, fell_back: false })
}

/// Checks `desc` and `config`, and gives their shader.
pub(super) fn shader(
    capabilities: &Capabilities,
    desc: &MatvecDesc,
    config: &MatvecConfig,
) -> Result<Shader> {
    check(desc)?;
    config.check(capabilities, desc)?;
    Ok(config.shader(capabilities, desc))
}

fn check(desc: &MatvecDesc) -> Result<()> {
    row_bytes(desc.format, desc.columns)?;
    ensure_range("the number of vectors", desc.vectors, 1..=MAX_VECTORS.into())
}

/// `default` with `knobs`. The threads and the lanes give way to each other, if only one is set.
fn complete(knobs: &MatvecKnobs, default: MatvecConfig) -> MatvecConfig {
    let asked = knobs.over(default);
    let (threads, lanes) = (asked.threads.max(asked.lanes), asked.lanes.min(asked.threads));
    knobs.over(MatvecConfig { threads, lanes, ..asked })
}
