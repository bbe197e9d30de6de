//! Entries as the tuner's results: stored with their shader's fingerprint, and unused when it changes.

use super::entry::Entry;
use super::operation::Tunable;
use crate::profile::{Fingerprint, Profile, Schema};
use crate::{Capabilities, Result};

impl Profile {
    /// Stores an entry that was measured on such a device, in the bucket that holds `size`.
    pub(crate) fn set_measured_entry<S: Tunable>(
        &mut self,
        capabilities: &Capabilities,
        shape: &S,
        size: u32,
        entry: Entry<S::Config>,
    ) -> Result<()> {
        let shader = self.described(capabilities, shape, size, entry)?;
        self.set_entry(shape, size, entry, shader);
        Ok(())
    }

    /// Whether the entry of the bucket that holds `size` was measured with another shader than it now describes.
    pub(crate) fn is_stale<S: Tunable>(
        &self,
        capabilities: &Capabilities,
        shape: &S,
        size: u32,
    ) -> bool {
        let measured = self.record(&Schema::of::<S>(), &shape.to_string(), size).shader;
        let now = || self.described(capabilities, shape, size, self.entry(shape, size));
        measured.is_some() && Ok(measured) != now()
    }

    /// The configuration for a plan, unless it is stale or `fit` refuses it. The log then says why.
    pub(crate) fn usable<S: Tunable>(
        &self,
        capabilities: &Capabilities,
        shape: &S,
        size: u32,
        fit: impl FnOnce(S::Config) -> Result<S::Config>,
    ) -> Option<S::Config> {
        let Entry::Tuned(entry) = self.entry(shape, size) else {
            return None;
        };
        self.warn_once(match fit(entry) {
            Err(error) => format!("the profile's entry {entry} is left unused: {error}"),
            Ok(_) if self.is_stale(capabilities, shape, size) => {
                "the profile's stale entries are left unused: their shaders have changed; tune again"
                    .into()
            }
            Ok(config) => return Some(config),
        });
        None
    }

    /// The shader that `entry` describes. That of a builtin entry is the default's.
    fn described<S: Tunable>(
        &self,
        capabilities: &Capabilities,
        shape: &S,
        size: u32,
        entry: Entry<S::Config>,
    ) -> Result<Option<Fingerprint>> {
        capabilities.check()?;
        let (device, size) = (however_opened(capabilities), Schema::of::<S>().bucket_start(size));
        let config = match entry {
            Entry::Untuned => return Ok(None),
            Entry::Builtin => shape.choose(&device, size, &S::Knobs::default())?,
            Entry::Tuned(config) => config,
        };
        let shader = shape.shader(&device, size, &config)?;
        Ok(Some(self.fingerprint(&shader, || shader.source())))
    }
}

/// The device without what depends on how a program opened it, since one profile serves every program.
fn however_opened(capabilities: &Capabilities) -> Capabilities {
    Capabilities {
        workgroups_wait: true,
        takes_spirv: true,
        immediate_bytes: u32::MAX,
        profile: None,
        ..capabilities.clone()
    }
}
