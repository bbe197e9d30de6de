//! What a caller can ask of a context.

use super::matrices;
use crate::Tier;
use crate::apple::AppleSku;
use crate::profile::Profile;

/// How to make a [`Context`](crate::Context). The default takes the best that the device offers.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The highest tier to use. `None` allows all, except matrices on a software adapter, where
    /// drivers crash on them at some vector widths.
    pub tier: Option<Tier>,
    /// Use this SKU's rows of the tuning table, whatever the adapter is called. Browsers hide the name.
    ///
    /// The [`Hardware`](crate::Hardware) then has the SKU's vendor, registers and dot product, so that
    /// a Mac's kernels run on any GPU. Its `cores` and `core_memory` stay the real device's.
    pub sku: Option<AppleSku>,
    /// The limits that [`Context::open`](crate::Context::open) asks for, in place of the adapter's highest.
    pub limits: Option<wgpu::Limits>,
    /// What the tuner found on this device, as for [`Context::with_profile`](crate::Context::with_profile).
    pub profile: Option<Profile>,
    /// Whether a workgroup may wait for another that has started, which spares attention a dispatch.
    /// A GPU that lets the one starve the other would hang, and no probe can rule that out. So `None`
    /// allows it only on NVIDIA's GPUs under their own Vulkan driver, unless `tier` is portable.
    pub waiting: Option<bool>,
}

impl Options {
    /// No optional features and WebGPU's default limits.
    pub fn portable() -> Self {
        Self {
            tier: Some(Tier::Portable),
            limits: Some(wgpu::Limits::default()),
            ..Self::default()
        }
    }

    /// The features among those at hand that help on any tier but the portable one.
    pub(super) fn extras(
        &self,
        info: &wgpu::AdapterInfo,
        features: wgpu::Features,
    ) -> wgpu::Features {
        let plain =
            self.tier == Some(Tier::Portable) || info.backend == wgpu::Backend::BrowserWebGpu;
        if plain { wgpu::Features::empty() } else { features & wgpu::Features::IMMEDIATES }
    }

    pub(super) fn allows_waiting(&self, info: &wgpu::AdapterInfo) -> bool {
        let known = info.backend == wgpu::Backend::Vulkan && info.driver == "NVIDIA";
        self.waiting.unwrap_or(known && self.tier != Some(Tier::Portable))
    }

    /// The highest tier that these options allow on `adapter`, given the `features` at hand.
    pub(super) fn highest_tier(&self, adapter: &wgpu::Adapter, features: wgpu::Features) -> Tier {
        let info = adapter.get_info();
        let software = info.device_type == wgpu::DeviceType::Cpu;
        let cap = self.tier.unwrap_or(if software { Tier::Subgroups } else { Tier::Matrices });
        let matrices_suit = || {
            let shapes = adapter.cooperative_matrix_properties();
            matrices::side(&info, &shapes, info.subgroup_min_size).is_some()
        };
        let offered = |tier: &Tier| {
            *tier <= cap
                && features.contains(tier.needed_features())
                && (*tier < Tier::Matrices || matrices_suit())
        };
        Tier::ALL.into_iter().rfind(offered).unwrap_or(Tier::Portable)
    }
}
