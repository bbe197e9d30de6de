//! Any operation's entries, to and from the text that a profile holds.

use std::collections::BTreeSet;
use std::fmt;

use super::fields::Fields;
use super::operation::Tunable;
use crate::ops::attention::Config;
use crate::profile::{Fingerprint, Profile, Record, Schema, Setting};

/// What is known of one shape in one bucket. Without a parameter, it is attention's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Entry<C = Config> {
    /// Nothing was measured.
    #[default]
    Untuned,
    /// Nothing beat the Apple table or the default rules.
    Builtin,
    /// This did.
    Tuned(C),
}

impl<C: fmt::Display> Entry<C> {
    fn setting(&self) -> Setting {
        match self {
            Self::Untuned => Setting::Untuned,
            Self::Builtin => Setting::Builtin,
            Self::Tuned(config) => Setting::Knobs(config.to_string()),
        }
    }
}

impl<C: fmt::Display> fmt::Display for Entry<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.setting().fmt(f)
    }
}

impl Schema {
    pub(crate) fn of<S: Tunable>() -> Self {
        Self {
            operation: S::OPERATION,
            bucket_starts: S::BUCKET_STARTS,
            shape: |words| Ok(shape::<S>(words)?.to_string()),
            knobs: |words| Ok(config::<S>(words)?.to_string()),
        }
    }
}

impl Profile {
    /// An operation's shapes that have a measured bucket, stale or not.
    pub(crate) fn tuned_shapes<S: Tunable>(&self) -> BTreeSet<S> {
        self.shapes_of(S::OPERATION).filter_map(|text| shape(&words(text)).ok()).collect()
    }

    /// The entry of the bucket that holds `size`, stale or not.
    pub(crate) fn entry<S: Tunable>(&self, shape: &S, size: u32) -> Entry<S::Config> {
        match self.record(&Schema::of::<S>(), &shape.to_string(), size).setting {
            Setting::Untuned => Entry::Untuned,
            Setting::Builtin => Entry::Builtin,
            Setting::Knobs(text) => config::<S>(&words(&text)).map_or(Entry::Untuned, Entry::Tuned),
        }
    }

    /// Replaces the entry of the bucket that holds `size`. `shader` is the one that it describes.
    pub(crate) fn set_entry<S: Tunable>(
        &mut self,
        shape: &S,
        size: u32,
        entry: Entry<S::Config>,
        shader: Option<Fingerprint>,
    ) {
        let record = Record::new(entry.setting(), shader);
        self.set_record(&Schema::of::<S>(), &shape.to_string(), size, record);
    }
}

fn words(text: &str) -> Vec<&str> {
    text.split(' ').collect()
}

fn shape<S: Tunable>(words: &[&str]) -> Result<S, String> {
    let shape = S::from_fields(&Fields(words))?;
    match shape.to_string().split(' ').count() {
        count if count == words.len() => Ok(shape),
        count => Err(format!("the shape has more than its {count} fields")),
    }
}

fn config<S: Tunable>(words: &[&str]) -> Result<S::Config, String> {
    let knobs = words.join(" ").parse::<S::Knobs>().map_err(|error| error.to_string())?;
    // A repeated knob would hide its first value.
    let config = S::whole(&knobs).filter(|_| knobs.to_string().split(' ').count() == words.len());
    config.ok_or_else(|| "an entry must set every knob, once".to_owned())
}
