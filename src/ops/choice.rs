//! Where an operation's configuration came from.

use std::fmt;

use super::attention::Config;
use crate::apple::Rule;

/// Where a configuration came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The caller's knobs.
    Override,
    /// The device's [`Profile`](crate::tuning::Profile).
    Profile,
    /// The Apple table, by this rule of its lookup.
    Table(Rule),
    /// Built-in rules.
    Default,
}

/// A configuration, and how it was arrived at. Without a parameter, it is attention's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice<C = Config> {
    /// What runs.
    pub config: C,
    /// Where it came from.
    pub origin: Origin,
    /// Whether the table's pick exceeded the device's limits, so that the baseline runs instead.
    pub fell_back: bool,
}

impl<C: fmt::Display> fmt::Display for Choice<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (", self.config)?;
        match self.origin {
            Origin::Override => write!(f, "override")?,
            Origin::Profile => write!(f, "profile")?,
            Origin::Table(rule) => write!(f, "Apple table, {rule}")?,
            Origin::Default => write!(f, "default")?,
        }
        write!(
            f,
            "{})",
            if self.fell_back { "; over the device's limits, so the baseline" } else { "" }
        )
    }
}
