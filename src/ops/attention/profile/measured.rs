//! Entries as the tuner's results: stored with their shader's fingerprint, and dropped when it changes.

use super::entry::{Entry, SCHEMA};
use super::shape::Shape;
use super::stale::{fingerprint, however_opened, is_stale};
use crate::apple::KV_BUCKET_STARTS;
use crate::ops::attention::{Config, Knobs};
use crate::profile::Profile;
use crate::{Attention, Capabilities, Result};

impl Profile {
    /// [`Profile::set`] for an entry that was measured on such a device. It goes stale when the shader
    /// that it describes changes. It is an error if the device cannot run that shader.
    pub fn set_measured(
        &mut self,
        capabilities: &Capabilities,
        shape: Shape,
        keys: u32,
        entry: Entry,
    ) -> Result<()> {
        let config = described(capabilities, &shape, keys, entry)?;
        let shader = config.map(|config| fingerprint(capabilities, &shape, keys, &config));
        self.set_with(shape, keys, entry, shader.transpose()?);
        Ok(())
    }

    /// This profile without the attention entries that are stale on such a device.
    #[must_use]
    pub fn without_stale(&self, capabilities: &Capabilities) -> Self {
        let mut fresh = self.clone();
        for shape in self.shapes() {
            for keys in KV_BUCKET_STARTS {
                let stale = match described(capabilities, &shape, keys, self.get(&shape, keys)) {
                    Ok(Some(config)) => is_stale(self, capabilities, &shape, keys, &config),
                    Ok(None) => false,
                    Err(_) => true,
                };
                if stale {
                    fresh.set(shape, keys, Entry::Untuned);
                }
            }
        }
        fresh
    }
}

/// The configuration whose shader `entry` describes. That of a builtin entry is the default.
fn described(
    capabilities: &Capabilities,
    shape: &Shape,
    keys: u32,
    entry: Entry,
) -> Result<Option<Config>> {
    Ok(match entry {
        Entry::Untuned => None,
        Entry::Tuned(config) => Some(config),
        Entry::Builtin => {
            let untuned = however_opened(capabilities);
            let keys = SCHEMA.bucket_start(keys);
            Some(Attention::choose(&untuned, &shape.desc(keys), keys, &Knobs::default())?.config)
        }
    })
}
