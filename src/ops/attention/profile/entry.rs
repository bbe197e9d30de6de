//! Attention's entries, to and from the text that a profile holds.

use std::collections::BTreeSet;
use std::fmt;

use super::shape::Shape;
use crate::apple::KV_BUCKET_STARTS;
use crate::ops::attention::{Config, Knobs};
use crate::profile::{Fingerprint, Profile, Record, Schema, Setting};

/// Attention's buckets are ranges of key counts.
pub(crate) const SCHEMA: Schema = Schema {
    operation: "attention",
    bucket_starts: &KV_BUCKET_STARTS,
    shape: |words| Ok(Shape::from_words(words)?.to_string()),
    knobs: |words| Ok(config(words)?.to_string()),
};

/// What is known of one shape in one KV bucket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Entry {
    /// Nothing was measured.
    #[default]
    Untuned,
    /// Nothing beat the Apple table or the default rules.
    Builtin,
    /// This did.
    Tuned(Config),
}

impl Profile {
    /// The attention shapes that have a measured bucket, stale or not, in ascending order.
    pub fn shapes(&self) -> impl Iterator<Item = Shape> + use<> {
        let shapes =
            self.shapes_of(&SCHEMA).filter_map(|text| Shape::from_words(&words(text)).ok());
        shapes.collect::<BTreeSet<_>>().into_iter()
    }

    /// The entry of the KV bucket that holds `keys`, stale or not.
    pub fn get(&self, shape: &Shape, keys: u32) -> Entry {
        match self.record(&SCHEMA, &shape.to_string(), keys).setting {
            Setting::Untuned => Entry::Untuned,
            Setting::Builtin => Entry::Builtin,
            Setting::Knobs(text) => config(&words(&text)).map_or(Entry::Untuned, Entry::Tuned),
        }
    }

    /// Replaces the entry of the KV bucket that holds `keys`. The new one never goes stale, unlike
    /// that of [`Profile::set_measured`].
    pub fn set(&mut self, shape: Shape, keys: u32, entry: Entry) {
        self.set_with(shape, keys, entry, None);
    }

    /// [`Profile::set`], with the fingerprint of the shader that `entry` describes.
    pub(super) fn set_with(
        &mut self,
        shape: Shape,
        keys: u32,
        entry: Entry,
        shader: Option<Fingerprint>,
    ) {
        self.set_record(&SCHEMA, &shape.to_string(), keys, Record::new(entry.setting(), shader));
    }
}

impl Entry {
    fn setting(self) -> Setting {
        match self {
            Self::Untuned => Setting::Untuned,
            Self::Builtin => Setting::Builtin,
            Self::Tuned(config) => Setting::Knobs(config.to_string()),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.setting().fmt(f)
    }
}

fn words(text: &str) -> Vec<&str> {
    text.split(' ').collect()
}

fn config(words: &[&str]) -> Result<Config, String> {
    let knobs = words.join(" ").parse::<Knobs>().map_err(|error| error.to_string())?;
    // A repeated knob would hide its first value.
    let config = knobs.config().filter(|_| knobs.to_string().split(' ').count() == words.len());
    config.ok_or_else(|| "an entry must set every knob, once".to_owned())
}
