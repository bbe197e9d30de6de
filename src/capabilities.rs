//! A plain description of a device. Configurations and shaders are pure functions of it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::apple::{AppleGpu, AppleSku};
use crate::error::{ensure, ensure_range, ensure_within};
use crate::profile::Profile;
use crate::{Error, Hardware, Result, Vendor};

/// Which optional GPU features kernels use. Every tier keeps the same numeric contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Tier {
    /// No optional feature.
    Portable,
    /// Subgroup operations, at any width.
    Subgroups,
    /// Cooperative matrices of f16, an experimental wgpu feature, as well as subgroups.
    Matrices,
}

impl Tier {
    /// Every tier, lowest first.
    pub const ALL: [Tier; 3] = [Self::Portable, Self::Subgroups, Self::Matrices];

    /// The name in lower case, as it prints and parses.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Subgroups => "subgroups",
            Self::Matrices => "matrices",
        }
    }

    /// The features to create a device with, for this tier.
    ///
    /// The matrix tier also runs without `PASSTHROUGH_SHADERS`, and then takes a second dispatch to
    /// merge attention's splits.
    pub fn features(self) -> wgpu::Features {
        match self {
            Self::Matrices => self.needed_features() | wgpu::Features::PASSTHROUGH_SHADERS,
            _ => self.needed_features(),
        }
    }

    /// The features without which this tier cannot run.
    pub(crate) fn needed_features(self) -> wgpu::Features {
        use wgpu::Features;
        match self {
            Self::Portable => Features::empty(),
            Self::Subgroups => Features::SUBGROUP,
            Self::Matrices => {
                Features::SUBGROUP
                    | Features::SHADER_F16
                    | Features::EXPERIMENTAL_COOPERATIVE_MATRIX
            }
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Tier {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found =
            Self::ALL.into_iter().find(|tier| tier.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| Error::UnknownName {
            what: "tier",
            name: name.to_owned(),
            choices: Self::ALL.map(Self::name).join(", "),
        })
    }
}

/// What kernels may assume of a device.
///
/// A [`Context`](crate::Context) measures its own. One built by hand shows what would run on a
/// device that is not at hand.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Capabilities {
    /// The graphics API underneath.
    pub backend: wgpu::Backend,
    /// Whether the "GPU" is a driver running on the CPU.
    pub software: bool,
    /// The GPU's cores and registers, which the default rules fit their kernels to.
    pub hardware: Hardware,
    /// The Apple SKU and family, which select rows of the tuning table.
    pub apple: AppleGpu,
    /// Configurations measured on this device, which come before the table's.
    pub profile: Option<Arc<Profile>>,
    /// The highest tier that the device has and that passed its probe.
    pub tier: Tier,
    /// The fewest lanes that a subgroup has; 1 on the portable tier.
    pub subgroup_width: u32,
    /// The side of a cooperative matrix, 8 or 16; 0 below the matrix tier.
    pub matrix_size: u32,
    /// Whether `unpack2x16float` keeps subnormals. Where it does not, kernels convert them by hand.
    pub keeps_f16_subnormals: bool,
    /// Bytes of immediates that kernels may use. With none, parameters travel in uniform buffers.
    pub immediate_bytes: u32,
    /// Whether `pack2x16float` rounds as IEEE 754 does. Where it does not, kernels round by hand.
    pub rounds_to_f16: bool,
    /// Whether a workgroup may wait for another that has started. See [`Options::waiting`](crate::Options).
    pub workgroups_wait: bool,
    /// Whether the device takes SPIR-V as it is, which a kernel with both matrices and waiting needs.
    pub takes_spirv: bool,
    /// The device's limits.
    pub limits: wgpu::Limits,
}

impl Capabilities {
    /// A device on `backend` with no optional feature and WebGPU's default limits.
    pub fn portable(backend: wgpu::Backend) -> Self {
        Self {
            backend,
            software: false,
            hardware: Hardware::typical(Vendor::Unknown, 32),
            apple: AppleSku::Generic.into(),
            profile: None,
            tier: Tier::Portable,
            subgroup_width: 1,
            matrix_size: 0,
            immediate_bytes: 0,
            keeps_f16_subnormals: false,
            rounds_to_f16: false,
            workgroups_wait: false,
            takes_spirv: false,
            limits: wgpu::Limits::default(),
        }
    }

    /// Requires values that some device could have, since they may have been set by hand.
    pub(crate) fn check(&self) -> Result<()> {
        let Self { tier, subgroup_width: width, matrix_size, .. } = *self;
        let widest = if tier == Tier::Portable { 1 } else { 128 };
        ensure_range("subgroup_width", width, 1..=widest)?;
        ensure(width.is_power_of_two(), "subgroup_width", width, "must be a power of two")?;
        let known = tier < Tier::Matrices || [8, 16].contains(&matrix_size);
        ensure(known, "matrix_size", matrix_size, "the matrix tier needs 8 or 16")?;
        self.hardware.check()?;
        ensure_range("the limit on a workgroup's threads", self.max_threads(), 32..=u32::MAX.into())
    }

    /// The most bytes that one binding covers: a multiple of 16 that a `u32` can address.
    pub(crate) fn binding_bytes(&self) -> u64 {
        self.limits.max_storage_buffer_binding_size.min(1 << 31) / 16 * 16
    }

    /// The most threads in a one-dimensional workgroup.
    pub(crate) fn max_threads(&self) -> u32 {
        let limits = &self.limits;
        limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x)
    }

    /// `wanted` threads, a power of two, or the largest power of two that a workgroup can have.
    pub(crate) fn threads(&self, wanted: u32) -> u32 {
        wanted.min(1 << self.max_threads().max(1).ilog2())
    }

    /// Folds `workgroups` into a grid within the device's limit on each axis.
    ///
    /// The grid may be a little larger: a kernel numbers its workgroups with `workgroup_index` of
    /// `lib/grid.wgsl` and ignores the excess.
    pub(crate) fn grid(&self, workgroups: u64) -> Result<[u32; 3]> {
        let axis = u64::from(self.limits.max_compute_workgroups_per_dimension);
        ensure_within("the workgroup count", workgroups, self.max_workgroups())?;
        let z = workgroups.div_ceil(axis * axis).max(1);
        let y = workgroups.div_ceil(axis * z).max(1);
        Ok([workgroups.div_ceil(y * z) as u32, y as u32, z as u32])
    }

    /// The most workgroups that [`Self::grid`] folds into one dispatch.
    pub(crate) fn max_workgroups(&self) -> u64 {
        u64::from(self.limits.max_compute_workgroups_per_dimension).saturating_pow(3).min(1 << 31)
    }
}
