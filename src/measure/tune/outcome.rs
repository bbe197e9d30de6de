//! What the tuner finds.

use crate::tuning::{Config, Entry};

/// The outcome for one shape in one KV bucket.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TunedCell {
    /// The least key count of the bucket.
    pub from_keys: u32,
    /// What runs without a profile.
    pub default: Config,
    /// What the profile gets.
    pub entry: Entry,
    /// The second measurement, across the bucket.
    pub times: Vec<TunedTime>,
}

/// What one call takes with some number of keys.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TunedTime {
    /// The key count.
    pub keys: u32,
    /// Microseconds by default.
    pub default_micros: f64,
    /// Microseconds with the profile.
    pub tuned_micros: f64,
}
