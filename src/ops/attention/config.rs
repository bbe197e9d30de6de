//! A configuration of either kernel.

use std::fmt;
use std::ops::{Deref, DerefMut};

use super::knobs::{Kernel, Knobs, Moves};
use super::matrix::MatrixConfig;
use super::shader::check_tiling;
use super::tiling::Tiling;
use super::vec::VecConfig;
use crate::problem::Layout;
use crate::shader::Shader;
use crate::{AttentionDesc, Capabilities, Result};

/// Everything that shapes an attention kernel and its dispatch. It prints as [`Knobs`] parse.
///
/// It dereferences to its [`Tiling`], so `config.threads` serves for either kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Config {
    /// The vec kernel's.
    Vec(VecConfig),
    /// The matrix kernel's.
    Matrix(MatrixConfig),
}

impl Config {
    /// The kernel that it configures.
    pub fn kernel(&self) -> Kernel {
        match self {
            Self::Vec(_) => Kernel::Vec,
            Self::Matrix(_) => Kernel::Matrix,
        }
    }

    /// Requires it to be consistent, and to fit the device. `desc` is valid.
    pub(super) fn check(&self, capabilities: &Capabilities, desc: &AttentionDesc) -> Result<()> {
        Knobs::from(*self).check()?;
        check_tiling(capabilities, desc, self)?;
        match self {
            Self::Vec(config) => config.check(capabilities, desc),
            Self::Matrix(config) => config.check(capabilities, desc),
        }
    }

    /// Checks `desc` and the configuration, and gives their shader.
    pub(crate) fn shader(
        &self,
        capabilities: &Capabilities,
        desc: &AttentionDesc,
    ) -> Result<Shader> {
        let layout = Layout::new(desc)?;
        self.check(capabilities, desc)?;
        match self {
            Self::Vec(config) => Ok(config.shader(capabilities, desc, &layout)),
            Self::Matrix(config) => config.shader(capabilities, desc, &layout),
        }
    }

    /// One workgroup takes this many tiles sooner than their results could be merged.
    pub(super) fn unsplit_tiles(&self) -> u32 {
        match self {
            Self::Vec(_) => VecConfig::UNSPLIT_TILES,
            Self::Matrix(_) => MatrixConfig::UNSPLIT_TILES,
        }
    }

    pub(crate) fn moves(&self) -> Moves {
        match self {
            Self::Vec(_) => VecConfig::MOVES,
            Self::Matrix(_) => MatrixConfig::MOVES,
        }
    }

    pub(super) fn with_mergers(mut self, mergers: u32) -> Self {
        self.mergers = mergers;
        self
    }
}

impl Knobs {
    /// The configuration, if every knob of one kernel is set. Without `mergers` there are none.
    pub fn config(&self) -> Option<Config> {
        let knobs = self.resolved().ok()?;
        match self.kernel? {
            Kernel::Vec => VecConfig::from_knobs(&knobs).map(Config::Vec),
            Kernel::Matrix => MatrixConfig::from_knobs(&knobs).map(Config::Matrix),
        }
    }
}

impl From<Config> for Knobs {
    fn from(config: Config) -> Self {
        match config {
            Config::Vec(config) => config.knobs(),
            Config::Matrix(config) => config.knobs(),
        }
    }
}

impl Deref for Config {
    type Target = Tiling;

    fn deref(&self) -> &Tiling {
        let (Self::Vec(VecConfig { tiling, .. }) | Self::Matrix(MatrixConfig { tiling, .. })) =
            self;
        tiling
    }
}

impl DerefMut for Config {
    fn deref_mut(&mut self) -> &mut Tiling {
        let (Self::Vec(VecConfig { tiling, .. }) | Self::Matrix(MatrixConfig { tiling, .. })) =
            self;
        tiling
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Knobs { mergers: Some(self.mergers).filter(|count| *count > 0), ..(*self).into() }.fmt(f)
    }
}
