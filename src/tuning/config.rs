//! The knobs of the attention kernels.

use std::fmt;
use std::str::FromStr;

use super::Rule;
use crate::{Error, Result};

/// Which attention kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kernel {
    /// FA-vec, in f32 arithmetic. It runs on every tier.
    Vec,
    /// Cooperative matrices. It takes F16 and quantized caches whose head sizes they divide.
    Matrix,
}

/// Everything that shapes an attention kernel and its dispatch. It prints as [`Knobs`] parse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    /// The kernel.
    pub kernel: Kernel,
    /// Queries that share each load of K and V: ggml's Q.
    pub q: u32,
    /// Query heads that share each load.
    pub heads: u32,
    /// Vec: keys that 32 lanes score at once, ggml's NE. Matrix: groups of subgroups that share out
    /// the dimensions of a dot product. A power of two up to 32.
    pub ne: u32,
    /// Vec: keys whose values 32 lanes sum at once. Matrix: blocks that a thread fetches at once.
    /// A power of two up to 32.
    pub value_ne: u32,
    /// Threads in a workgroup: a power of two from 32.
    pub threads: u32,
    /// Keys that a workgroup takes in one step: a power of two from 8.
    pub tile: u32,
    /// Keys are split until a dispatch has about this many workgroups.
    pub workgroups: u32,
    /// Workgroups that share out the merge of some rows' splits, within the kernel. With 0, a second
    /// dispatch merges them. More need [`Capabilities::workgroups_wait`](crate::Capabilities).
    pub mergers: u32,
}

/// Part of a [`Config`]. Rules fill in the rest.
///
/// ```
/// use wgquant::tuning::Knobs;
///
/// let knobs: Knobs = "q=2, ne=4".parse()?;
/// assert_eq!(knobs, Knobs { q: Some(2), ne: Some(4), ..Knobs::default() });
/// # Ok::<(), wgquant::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "they are the fields of `Config`")]
pub struct Knobs {
    /// Without it, setting `ne` selects the vec kernel.
    pub kernel: Option<Kernel>,
    pub q: Option<u32>,
    pub heads: Option<u32>,
    pub ne: Option<u32>,
    /// Without it, the vec kernel's `ne` serves for values too, as in ggml.
    pub value_ne: Option<u32>,
    pub threads: Option<u32>,
    pub tile: Option<u32>,
    pub workgroups: Option<u32>,
    /// Without it, there are none if every other knob is set.
    pub mergers: Option<u32>,
}

/// Where a configuration came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The caller's knobs.
    Override,
    /// The device's [`Profile`](super::Profile).
    Profile,
    /// The Apple table, by this rule of its lookup.
    Table(Rule),
    /// Built-in rules.
    Default,
}

/// A configuration, and how it was arrived at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// What runs.
    pub config: Config,
    /// Where it came from.
    pub origin: Origin,
    /// Whether the table's pick exceeded the device's limits, so that the baseline runs instead.
    pub fell_back: bool,
}

impl Knobs {
    /// The configuration, if every knob is set. Without `mergers` there are none.
    pub(crate) fn config(&self) -> Option<Config> {
        Some(Config {
            kernel: self.kernel?,
            q: self.q?,
            heads: self.heads?,
            ne: self.ne?,
            value_ne: self.value_ne?,
            threads: self.threads?,
            tile: self.tile?,
            workgroups: self.workgroups?,
            mergers: self.mergers.unwrap_or(0),
        })
    }

    fn numbers(&mut self) -> [(&'static str, &mut Option<u32>); 8] {
        [
            ("q", &mut self.q),
            ("heads", &mut self.heads),
            ("ne", &mut self.ne),
            ("value_ne", &mut self.value_ne),
            ("threads", &mut self.threads),
            ("tile", &mut self.tile),
            ("workgroups", &mut self.workgroups),
            ("mergers", &mut self.mergers),
        ]
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        if name.eq_ignore_ascii_case("kernel") {
            self.kernel = Some(value.parse()?);
            return Ok(());
        }
        let choices = format!("kernel, {}", self.numbers().map(|(name, _)| name).join(", "));
        let found = self.numbers().into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let (what, knob) =
            found.ok_or(Error::UnknownName { what: "knob", name: name.to_owned(), choices })?;
        let invalid = |_| Error::Invalid {
            what,
            value: format!("{value:?}"),
            rule: "must be a whole number",
        };
        *knob = Some(value.parse().map_err(invalid)?);
        Ok(())
    }
}

impl From<Config> for Knobs {
    fn from(config: Config) -> Self {
        Self {
            kernel: Some(config.kernel),
            q: Some(config.q),
            heads: Some(config.heads),
            ne: Some(config.ne),
            value_ne: Some(config.value_ne),
            threads: Some(config.threads),
            tile: Some(config.tile),
            workgroups: Some(config.workgroups),
            mergers: Some(config.mergers),
        }
    }
}

impl FromStr for Knobs {
    type Err = Error;

    /// Reads `name=value` pairs, separated by commas or spaces.
    fn from_str(text: &str) -> Result<Self> {
        let mut knobs = Self::default();
        for pair in text.split([',', ' ', '\t']).filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            knobs.set(name, value)?;
        }
        Ok(knobs)
    }
}

impl FromStr for Kernel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = [Self::Vec, Self::Matrix]
            .into_iter()
            .find(|kernel| kernel.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::UnknownName {
            what: "kernel",
            name: name.to_owned(),
            choices: "vec, matrix".to_owned(),
        })
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Vec => "vec",
            Self::Matrix => "matrix",
        })
    }
}

impl fmt::Display for Knobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut knobs = *self;
        let numbers =
            knobs.numbers().map(|(name, value)| value.map(|value| format!("{name}={value}")));
        let kernel = self.kernel.map(|kernel| format!("kernel={kernel}"));
        f.pad(
            &kernel.into_iter().chain(numbers.into_iter().flatten()).collect::<Vec<_>>().join(" "),
        )
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Knobs { mergers: Some(self.mergers).filter(|count| *count > 0), ..(*self).into() }.fmt(f)
    }
}

impl fmt::Display for Choice {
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
