//! Knobs: the parts of a configuration that a caller, a profile or the tuner can set, and their text.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::error::{ensure, ensure_range};
use crate::ops::knobs::{number, pairs, position, write};
use crate::{Error, Result};

/// The most rows, heads times queries, that a workgroup takes.
pub(super) const MAX_ROWS: u64 = 64;

/// Which attention kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Kernel {
    /// FA-vec, in f32 arithmetic. It runs on every tier.
    Vec,
    /// Cooperative matrices. It takes F16 and quantized caches whose head sizes they divide.
    Matrix,
}

/// Part of a [`Config`](crate::tuning::Config). Rules fill in the rest.
///
/// More knobs may come, so end a literal with `..Knobs::default()`.
///
/// ```
/// use wgquant::tuning::Knobs;
///
/// let knobs: Knobs = "q=2, ne=4".parse()?;
/// assert_eq!(knobs, Knobs { q: Some(2), ne: Some(4), ..Knobs::default() });
/// # Ok::<(), wgquant::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "they are the fields of `Tiling`, `VecConfig` and `MatrixConfig`")]
pub struct Knobs {
    /// Without it, setting one kernel's own knob selects that kernel.
    pub kernel: Option<Kernel>,
    pub q: Option<u32>,
    pub heads: Option<u32>,
    /// With `kernel` set to the matrix kernel, this is another name for `dim_groups`.
    pub ne: Option<u32>,
    /// [`VecConfig::value_ne`](super::VecConfig::value_ne). Without it, that follows from the registers.
    /// With `kernel` set to the matrix kernel, this is another name for `fetch_blocks`.
    pub value_ne: Option<u32>,
    pub dim_groups: Option<u32>,
    pub fetch_blocks: Option<u32>,
    pub threads: Option<u32>,
    pub tile: Option<u32>,
    pub workgroups: Option<u32>,
    /// Without it, there are none if every other knob is set.
    pub mergers: Option<u32>,
}

/// A knob that is a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Knob {
    Q,
    Heads,
    Ne,
    ValueNe,
    DimGroups,
    FetchBlocks,
    Threads,
    Tile,
    Workgroups,
    Mergers,
}

/// The steps that the tuner tries on a kernel. A step doubles or halves a knob.
pub(crate) struct Moves {
    /// Knobs that are stepped alone.
    pub singles: &'static [Knob],
    /// Knobs that are stepped together, each either way, since neither may pay alone.
    pub pairs: &'static [[Knob; 2]],
    /// Knobs that are stepped along with both the threads and the tile.
    pub thirds: &'static [Knob],
}

impl Knob {
    /// Each knob with its name, its range, and whether it is a power of two, in the order of their text.
    const ALL: [(Self, &str, RangeInclusive<u64>, bool); 10] = [
        (Self::Q, "q", 1..=MAX_ROWS, false),
        (Self::Heads, "heads", 1..=MAX_ROWS, false),
        (Self::Ne, "ne", 1..=32, true),
        (Self::ValueNe, "value_ne", 1..=32, true),
        (Self::DimGroups, "dim_groups", 1..=32, true),
        (Self::FetchBlocks, "fetch_blocks", 1..=32, true),
        (Self::Threads, "threads", 32..=1024, true),
        (Self::Tile, "tile", 8..=1024, true),
        (Self::Workgroups, "workgroups", 1..=1 << 16, false),
        (Self::Mergers, "mergers", 0..=256, false),
    ];

    pub fn of(self, knobs: &mut Knobs) -> &mut Option<u32> {
        match self {
            Self::Q => &mut knobs.q,
            Self::Heads => &mut knobs.heads,
            Self::Ne => &mut knobs.ne,
            Self::ValueNe => &mut knobs.value_ne,
            Self::DimGroups => &mut knobs.dim_groups,
            Self::FetchBlocks => &mut knobs.fetch_blocks,
            Self::Threads => &mut knobs.threads,
            Self::Tile => &mut knobs.tile,
            Self::Workgroups => &mut knobs.workgroups,
            Self::Mergers => &mut knobs.mergers,
        }
    }
}

impl Knobs {
    /// Requires each knob that is set to be in its range.
    pub(super) fn check(mut self) -> Result<()> {
        for (knob, name, range, is_power) in Knob::ALL {
            let Some(value) = *knob.of(&mut self) else { continue };
            let what = if knob == Knob::Heads { "the heads knob" } else { name };
            ensure_range(what, value, range)?;
            ensure(!is_power || value.is_power_of_two(), what, value, "must be a power of two")?;
        }
        Ok(())
    }

    /// These knobs under their own names, with the kernel that they select. Fails if they are knobs of both.
    pub(super) fn resolved(mut self) -> Result<Self> {
        if self.kernel == Some(Kernel::Matrix) {
            self.dim_groups = self.dim_groups.or_else(|| self.ne.take());
            self.fetch_blocks = self.fetch_blocks.or_else(|| self.value_ne.take());
        }
        let own = [
            (Kernel::Vec, self.ne.or(self.value_ne)),
            (Kernel::Matrix, self.dim_groups.or(self.fetch_blocks)),
        ];
        for (kernel, _) in own.into_iter().filter(|(_, knob)| knob.is_some()) {
            let agrees = *self.kernel.get_or_insert(kernel) == kernel;
            ensure(
                agrees,
                "the set of knobs",
                self,
                "`ne` and `value_ne` are the vec kernel's, and `dim_groups` and `fetch_blocks` the matrix kernel's",
            )?;
        }
        Ok(self)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let names = [&["kernel"][..], &Knob::ALL.map(|(_, name, ..)| name)].concat();
        match position(&names, name)? {
            0 => self.kernel = Some(value.parse()?),
            index => *Knob::ALL[index - 1].0.of(self) = Some(number(names[index], value)?),
        }
        Ok(())
    }
}

impl FromStr for Knobs {
    type Err = Error;

    /// Reads `name=value` pairs, separated by commas or spaces.
    fn from_str(text: &str) -> Result<Self> {
        let mut knobs = Self::default();
        pairs(text).try_for_each(|(name, value)| knobs.set(name, value))?;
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
            Knob::ALL.map(|(knob, name, ..)| (name, knob.of(&mut knobs).map(|n| n.to_string())));
        let kernel = ("kernel", self.kernel.map(|kernel| kernel.to_string()));
        write(f, [kernel].into_iter().chain(numbers))
    }
}
