//! The parts of a configuration that a caller, a profile or the tuner can set.

use super::config::MatvecConfig;
use crate::ops::knobs::knobs;

knobs! {
    /// Part of a [`MatvecConfig`]. The rest is the default's.
    ///
    /// More knobs may come, so end a literal with `..MatvecKnobs::default()`.
    ///
    /// ```
    /// use wgquant::tuning::MatvecKnobs;
    ///
    /// let knobs: MatvecKnobs = "threads=64".parse()?;
    /// assert_eq!(knobs, MatvecKnobs { threads: Some(64), ..MatvecKnobs::default() });
    /// # Ok::<(), wgquant::Error>(())
    /// ```
    MatvecKnobs of MatvecConfig {
        integer_dots, batch, run, threads, lanes, unroll, rounds, fetch_groups,
    }
}
