//! What a caller can ask of the tuner.

use std::time::Duration;

use crate::tuning::{Knobs, MatvecKnobs};

/// How to [`tune`](crate::measure::tune).
#[derive(Clone, Copy, Debug)]
pub struct TuneOptions {
    /// The time for all shapes together. The tuner stops sooner if it has converged.
    pub budget: Duration,
    /// The most keys that will be attended. KV buckets beyond are left alone.
    pub keys: u32,
    /// Where attention's search starts, in place of the defaults and the profile. Rules fill in the rest.
    pub start: Knobs,
    /// Likewise for matvec.
    pub matvec_start: MatvecKnobs,
    /// Whether to skip the shapes that the context's profile has already. Stale entries do not count.
    /// Each shape then gets 15 s before a later one gets any, since another run can go on.
    pub resume: bool,
}

impl Default for TuneOptions {
    fn default() -> Self {
        Self {
            budget: Duration::from_secs(60),
            keys: 131_072,
            start: Knobs::default(),
            matvec_start: MatvecKnobs::default(),
            resume: false,
        }
    }
}
