//! Attention's entries in a profile.

use super::shape::Shape;
use crate::apple::KV_BUCKET_STARTS;
use crate::ops::attention::{Config, Knobs};
use crate::ops::tunable::{Entry, Fields, Tunable};
use crate::profile::Profile;
use crate::shader::Shader;
use crate::{Attention, Capabilities, Result};

/// The size of a call is its key count.
impl Tunable for Shape {
    const OPERATION: &str = "attention";
    const BUCKET_STARTS: &[u32] = &KV_BUCKET_STARTS;

    type Config = Config;
    type Knobs = Knobs;

    fn from_fields(fields: &Fields<'_>) -> Result<Self, String> {
        Ok(Self {
            k_format: fields.format("k")?,
            v_format: if fields.text("v")? == "k" { None } else { Some(fields.format("v")?) },
            dk: fields.number("dk")?,
            dv: fields.number("dv")?,
            heads: fields.number("heads")?,
            kv_heads: fields.number("kv_heads")?,
            queries: fields.number("queries")?,
            sequences: fields.number("sequences")?,
        })
    }

    fn whole(knobs: &Knobs) -> Option<Config> {
        knobs.config()
    }

    fn choose(&self, capabilities: &Capabilities, keys: u32, knobs: &Knobs) -> Result<Config> {
        Ok(Attention::choose(capabilities, &self.desc(keys), keys, knobs)?.config)
    }

    fn shader(&self, capabilities: &Capabilities, keys: u32, config: &Config) -> Result<Shader> {
        config.shader(capabilities, &self.desc(keys))
    }
}

impl Profile {
    /// The attention shapes that have a measured bucket, stale or not, in ascending order.
    pub fn shapes(&self) -> impl Iterator<Item = Shape> + use<> {
        self.tuned_shapes().into_iter()
    }

    /// The entry of the KV bucket that holds `keys`, stale or not.
    pub fn get(&self, shape: &Shape, keys: u32) -> Entry {
        self.entry(shape, keys)
    }

    /// Replaces the entry of the KV bucket that holds `keys`. The new one never goes stale, unlike
    /// that of [`Profile::set_measured`].
    pub fn set(&mut self, shape: Shape, keys: u32, entry: Entry) {
        self.set_entry(&shape, keys, entry, None);
    }

    /// [`Profile::set`] for an entry that was measured on such a device. It goes stale when the shader
    /// that it describes changes. It is an error if the device cannot run that shader.
    pub fn set_measured(
        &mut self,
        capabilities: &Capabilities,
        shape: Shape,
        keys: u32,
        entry: Entry,
    ) -> Result<()> {
        self.set_measured_entry(capabilities, &shape, keys, entry)
    }
}
