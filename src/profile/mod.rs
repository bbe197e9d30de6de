//! What the tuner found on one device, held as text for any operation.
//!
//! A [`Schema`] describes an operation's text, and `ops::tunable` gives [`Profile`] its typed methods.

mod buckets;
mod error;
mod fingerprint;
mod memo;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use buckets::Buckets;
pub(crate) use buckets::{Record, Setting, commonest};
pub use error::ProfileError;
pub(crate) use fingerprint::Fingerprint;
use memo::Memo;

/// How an operation appears in a profile.
pub(crate) struct Schema {
    /// The operation's name: one lower-case word.
    pub operation: &'static str,
    /// The least size of each bucket, ascending from 0.
    pub bucket_starts: &'static [u32],
    /// Checks the words of a shape.
    pub shape: Normalize,
    /// Checks the words of a configuration.
    pub knobs: Normalize,
}

/// Gives the one spelling of what some words say, or what is wrong with them.
type Normalize = fn(&[&str]) -> Result<String, String>;

/// Configurations measured on one device, by operation, shape and bucket of sizes.
///
/// [`measure::tune`](crate::measure::tune) makes one, and [`Options`](crate::Options) takes it.
/// It prints as the text that [`Profile::parse`] reads.
///
/// A measured entry has the fingerprint of its shader. When that shader changes, the entry is
/// *stale*: the profile keeps it, but plans leave it unused.
///
/// ```
/// use wgquant::tuning::{Entry, Profile};
///
/// let text = "wgquant-profile 2
///             device some-gpu_vulkan_subgroups_32k
///             operation attention
///             shape k=q8_0 v=q8_0 dk=128 dv=128 heads=32 kv_heads=8 queries=1 sequences=1
///             bucket all builtin
///             bucket 4096 kernel=vec q=1 heads=4 ne=8 value_ne=8 threads=64 tile=64 workgroups=96
///             end";
/// let profile = Profile::parse(text.as_bytes())?;
/// let shape = profile.shapes().next().unwrap();
/// assert_eq!(profile.get(&shape, 2000), Entry::Builtin);
/// assert!(matches!(profile.get(&shape, 5000), Entry::Tuned(_)));
/// # Ok::<(), wgquant::tuning::ProfileError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    device: String,
    /// By operation and then by shape. No shape is untuned in every bucket.
    entries: BTreeMap<(String, String), Buckets>,
    /// The warnings that were logged.
    warnings: Memo<BTreeSet<String>>,
    /// Fingerprints by a hash of their shader's values.
    fingerprints: Memo<BTreeMap<u64, Fingerprint>>,
}

impl Profile {
    /// The largest text that is read. A sweep of the whole grid takes under 200 kB.
    pub const MAX_BYTES: usize = error::MAX_BYTES;

    /// An empty profile for `device`, a [`Context::device_key`](crate::Context::device_key).
    pub fn new(device: &str) -> Self {
        Self {
            device: key(device),
            entries: BTreeMap::new(),
            warnings: Memo::default(),
            fingerprints: Memo::default(),
        }
    }

    /// The device that it was measured on.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// Requires the profile to be of `device`.
    pub fn check(&self, device: &str) -> Result<(), ProfileError> {
        if self.device != key(device) {
            return Err(ProfileError::Foreign { found: self.device.clone(), wanted: key(device) });
        }
        Ok(())
    }

    /// The shapes of an operation that have a measured bucket.
    pub(crate) fn shapes_of(&self, operation: &str) -> impl Iterator<Item = &str> {
        let own = self.entries.keys().filter(move |place| place.0 == operation);
        own.map(|(_, shape)| shape.as_str())
    }

    /// The record of the bucket that holds `size`.
    pub(crate) fn record(&self, schema: &Schema, shape: &str, size: u32) -> Record {
        let buckets = self.entries.get(&(schema.operation.to_owned(), shape.to_owned()));
        buckets.map(|buckets| buckets.get(schema.bucket_start(size))).unwrap_or_default()
    }

    /// Replaces the record of the bucket that holds `size`.
    pub(crate) fn set_record(&mut self, schema: &Schema, shape: &str, size: u32, record: Record) {
        let key = (schema.operation.to_owned(), shape.to_owned());
        let mut buckets = self.entries.remove(&key).unwrap_or_default();
        buckets.insert(Some(schema.bucket_start(size)), record);
        self.keep(key, buckets.compacted(schema.bucket_starts));
    }

    /// Takes over the measured records of `newer`, and its whole shapes of an operation without a schema.
    pub(crate) fn overlay(&mut self, newer: &Self, schemas: &[Schema]) {
        for (place @ (operation, shape), buckets) in &newer.entries {
            let Some(schema) = schemas.iter().find(|schema| schema.operation == operation) else {
                self.keep(place.clone(), buckets.clone());
                continue;
            };
            let records = schema.bucket_starts.iter().map(|&start| (start, buckets.get(start)));
            for (start, record) in records.filter(|(_, record)| record.setting != Setting::Untuned)
            {
                self.set_record(schema, shape, start, record);
            }
        }
    }

    /// Logs `message`, unless this profile has done so before.
    pub(crate) fn warn_once(&self, message: String) {
        let first = self.warnings.lock().insert(message.clone());
        if first {
            log::warn!("{message}");
        }
    }

    /// The fingerprint of `shader`, which is rendered once: a model plans each shape for every layer.
    pub(crate) fn fingerprint(
        &self,
        shader: impl Hash,
        wgsl: impl FnOnce() -> String,
    ) -> Fingerprint {
        let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(shader);
        self.fingerprints.lock().entry(key).or_insert_with(|| Fingerprint::of(&wgsl())).clone()
    }

    fn keep(&mut self, key: (String, String), buckets: Buckets) {
        if !buckets.is_untuned() {
            self.entries.insert(key, buckets);
        }
    }
}

impl Schema {
    /// The least size of the bucket that holds `size`.
    pub fn bucket_start(&self, size: u32) -> u32 {
        self.bucket_starts.iter().copied().rfind(|start| *start <= size).unwrap_or(0)
    }
}

/// `name` as one lower-case word that is safe in a file's name, a terminal and a spreadsheet.
pub(crate) fn key(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "unnamed".to_owned() } else { words.join("-").to_ascii_lowercase() }
}
