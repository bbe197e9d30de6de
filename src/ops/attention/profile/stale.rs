//! Whether a configuration still compiles to the shader that was measured.

use super::entry::SCHEMA;
use super::shape::Shape;
use crate::ops::attention::Config;
use crate::profile::{Fingerprint, Profile};
use crate::{Capabilities, Result};

/// Whether the entry of the KV bucket that holds `keys` was measured with another shader than `config`'s.
pub(crate) fn is_stale(
    profile: &Profile,
    capabilities: &Capabilities,
    shape: &Shape,
    keys: u32,
    config: &Config,
) -> bool {
    let measured = profile.record(&SCHEMA, &shape.to_string(), keys).shader;
    measured.is_some() && measured != fingerprint(capabilities, shape, keys, config).ok()
}

/// The fingerprint of the shader that the tuner times for `config`, in the KV bucket that holds `keys`.
pub(super) fn fingerprint(
    capabilities: &Capabilities,
    shape: &Shape,
    keys: u32,
    config: &Config,
) -> Result<Fingerprint> {
    let capabilities = however_opened(capabilities);
    let shader = config.shader(&capabilities, &shape.desc(SCHEMA.bucket_start(keys)))?;
    Ok(Fingerprint::of(&shader.source()))
}

/// The device without what depends on how a program opened it, since one profile serves every program.
pub(super) fn however_opened(capabilities: &Capabilities) -> Capabilities {
    Capabilities {
        workgroups_wait: true,
        takes_spirv: true,
        immediate_bytes: u32::MAX,
        profile: None,
        ..capabilities.clone()
    }
}
