//! What the tuner found on one device.

mod export;
mod text;

use std::collections::BTreeMap;

pub use text::ProfileError;

use super::{Config, KV_BUCKET_STARTS, kv_bucket};
use crate::Format;

/// The version of this build's attention kernels. It is a hash of their source.
pub const KERNEL_VERSION: &str = env!("WGQUANT_KERNEL_VERSION");

/// The part of an attention call that a profile tells apart. The fields are those of
/// [`AttentionDesc`](crate::AttentionDesc), from which it converts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "they are fields of `AttentionDesc`")]
pub struct Shape {
    pub k_format: Format,
    pub v_format: Option<Format>,
    pub dk: u32,
    pub dv: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub queries: u32,
    pub sequences: u32,
}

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

type Buckets = [Entry; KV_BUCKET_STARTS.len()];

/// Configurations measured on one device, with one version of the kernels.
///
/// [`measure::tune`](crate::measure::tune) makes one, and [`Options`](crate::Options) takes it.
/// It prints as the text that [`Profile::parse`] reads.
///
/// ```
/// use wgquant::tuning::{Entry, Profile};
///
/// let text = "wgquant-profile 1
///             device some-gpu_vulkan_subgroups_32k
///             kernels v0123456789abcdef
///             shape k=q8_0 v=q8_0 dk=128 dv=128 heads=32 kv_heads=8 queries=1 sequences=1
///             keys all builtin
///             keys 4096 kernel=vec q=1 heads=4 ne=8 value_ne=8 threads=64 tile=64 workgroups=96
///             end";
/// let profile = Profile::parse(text.as_bytes())?;
/// let shape = profile.shapes().next().unwrap();
/// assert_eq!(profile.get(shape, 2000), Entry::Builtin);
/// assert!(matches!(profile.get(shape, 5000), Entry::Tuned(config) if config.threads == 64));
/// # Ok::<(), wgquant::tuning::ProfileError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    device: String,
    kernels: String,
    /// No shape is untuned in every bucket.
    shapes: BTreeMap<Shape, Buckets>,
}

impl Profile {
    /// An empty profile for this build's kernels on `device`, a [`Context::device_key`](crate::Context::device_key).
    pub fn new(device: &str) -> Self {
        Self { device: key(device), kernels: KERNEL_VERSION.to_owned(), shapes: BTreeMap::new() }
    }

    /// The device that it was measured on.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// Requires the profile to be of this build's kernels on `device`.
    pub fn check(&self, device: &str) -> Result<(), ProfileError> {
        if self.device != key(device) {
            return Err(ProfileError::Foreign { found: self.device.clone(), wanted: key(device) });
        }
        if self.kernels != KERNEL_VERSION {
            return Err(ProfileError::Stale { found: self.kernels.clone() });
        }
        Ok(())
    }

    /// The shapes that have a measured bucket.
    pub fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.shapes.keys()
    }

    /// The entry of the KV bucket that holds `keys`.
    pub fn get(&self, shape: &Shape, keys: u32) -> Entry {
        self.shapes.get(shape).map_or(Entry::Untuned, |buckets| buckets[kv_bucket(keys) as usize])
    }

    /// Replaces the entry of the KV bucket that holds `keys`.
    pub fn set(&mut self, shape: Shape, keys: u32, entry: Entry) {
        let buckets = self.shapes.entry(shape).or_default();
        buckets[kv_bucket(keys) as usize] = entry;
        if *buckets == Buckets::default() {
            self.shapes.remove(&shape);
        }
    }
}

/// `name` as one lower-case word that is safe in a file's name, a terminal and a spreadsheet.
pub(crate) fn key(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "unnamed".to_owned() } else { words.join("-").to_ascii_lowercase() }
}

/// The value that leaves the fewest exceptions. Of equals, the last.
fn commonest<T: Copy + PartialEq>(values: &[T]) -> Option<T> {
    values.iter().copied().max_by_key(|value| values.iter().filter(|other| *other == value).count())
}
