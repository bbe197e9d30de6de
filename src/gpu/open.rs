//! Choosing an adapter and opening a device, for callers who have none of their own.

use super::{Context, Tier};
use crate::profile::Profile;
use crate::tuning::AppleSku;
use crate::{Error, Result};

/// How to make a [`Context`]. The default takes the best that the device offers.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The highest tier to use. `None` allows all, except matrices on a software adapter, where
    /// drivers crash on them at some vector widths.
    pub tier: Option<Tier>,
    /// Use this SKU's rows of the tuning table, whatever the adapter is called. Browsers hide the name.
    pub sku: Option<AppleSku>,
    /// The limits that [`Context::open`] asks for, in place of the adapter's highest.
    pub limits: Option<wgpu::Limits>,
    /// What the tuner found on this device, as for [`Context::with_profile`].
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
        let software = adapter.get_info().device_type == wgpu::DeviceType::Cpu;
        let cap = self.tier.unwrap_or(if software { Tier::Subgroups } else { Tier::Matrices });
        let offered = |tier: &Tier| *tier <= cap && features.contains(tier.needed_features());
        Tier::ALL.into_iter().rfind(offered).unwrap_or(Tier::Portable)
    }
}

impl Context {
    /// The wgpu instance that [`Context::open`] searches: Metal, Vulkan, DX12 and WebGPU, never GL.
    /// wgpu's environment variables, such as `WGPU_BACKEND`, apply.
    pub fn instance() -> wgpu::Instance {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.backends = if cfg!(target_vendor = "apple") {
            wgpu::Backends::METAL
        } else {
            wgpu::Backends::PRIMARY
        };
        // Debug builds would otherwise embed source in every shader and load validation layers.
        descriptor.flags = wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL;
        wgpu::Instance::new(descriptor.with_env())
    }

    /// Opens a device of its own on the high-performance adapter, or on the one that
    /// `WGPU_ADAPTER_NAME` or `WGPU_POWER_PREF` selects.
    pub async fn open(options: &Options) -> Result<Self> {
        let adapter = choose_adapter(&Self::instance()).await?;
        let info = adapter.get_info();
        if info.device_type == wgpu::DeviceType::Cpu {
            log::warn!("{} is a software driver: results are right, but slow", info.name);
        }
        let tier = options.highest_tier(&adapter, adapter.features());
        let experimental_features = if tier == Tier::Matrices {
            // SAFETY: matrices are the one experimental feature requested, and no kernel uses them
            // until the probe has given the right answer.
            unsafe { wgpu::ExperimentalFeatures::enabled() }
        } else {
            wgpu::ExperimentalFeatures::disabled()
        };
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("wgquant"),
            required_features: (tier.features() & adapter.features())
                | options.extras(&info, adapter.features()),
            required_limits: options.limits.clone().unwrap_or_else(|| adapter.limits()),
            experimental_features,
            ..Default::default()
        };
        let (device, queue) =
            adapter.request_device(&descriptor).await.map_err(|e| Error::Driver(e.to_string()))?;
        Self::new(&adapter, &device, &queue, options).await
    }

    /// [`Context::open`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn open_blocking(options: &Options) -> Result<Self> {
        pollster::block_on(Self::open(options))
    }
}

async fn choose_adapter(instance: &wgpu::Instance) -> Result<wgpu::Adapter> {
    // wgpu's own helper for this variable panics when nothing matches.
    if let Ok(wanted) = std::env::var("WGPU_ADAPTER_NAME") {
        let adapters = instance.enumerate_adapters(wgpu::Backends::all()).await;
        let names: Vec<_> = adapters.iter().map(|adapter| adapter.get_info().name).collect();
        let found =
            names.iter().position(|name| name.to_lowercase().contains(&wanted.to_lowercase()));
        return found.map(|index| adapters[index].clone()).ok_or_else(|| {
            Error::NoAdapter(format!("WGPU_ADAPTER_NAME={wanted:?} matches none of {names:?}"))
        });
    }
    let power_preference =
        wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
    let request = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    instance.request_adapter(&request).await.map_err(|e| Error::NoAdapter(e.to_string()))
}
