//! Making a context: on the caller's device, or on one that is chosen and opened here.

use std::sync::Arc;

use super::dispatch::MAX_IMMEDIATE_BYTES;
use super::{Context, Options, describe, dx12, metal, probe};
use crate::{Capabilities, Error, Result, Tier};

impl Context {
    /// Joins the caller's own device, and probes it.
    ///
    /// Kernels use the features that the device was created with (see [`Tier::features`];
    /// `IMMEDIATES` makes dispatches quicker) and stay within its limits.
    /// Its error and device-lost callbacks are left alone.
    pub async fn new(
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        options: &Options,
    ) -> Result<Self> {
        let info = adapter.get_info();
        dx12::warn_of_fxc(info.backend, adapter.features());
        let capabilities = Capabilities {
            software: info.device_type == wgpu::DeviceType::Cpu,
            hardware: describe::hardware(adapter, device, options.sku),
            apple: options.sku.map_or_else(|| metal::identify(adapter), Into::into),
            immediate_bytes: if options.extras(&info, device.features()).is_empty() {
                0
            } else {
                device.limits().max_immediate_size.min(MAX_IMMEDIATE_BYTES)
            },
            workgroups_wait: options.allows_waiting(&info),
            takes_spirv: info.backend == wgpu::Backend::Vulkan
                && device.features().contains(wgpu::Features::PASSTHROUGH_SHADERS),
            limits: device.limits(),
            ..Capabilities::portable(info.backend)
        };
        let mut context = Self::unprobed(device, queue, info, capabilities, options.sku.is_some())?;
        // The driver whose submit blocks also compiles only between submissions.
        context.ready_to_submit().await?;
        let offered = options.highest_tier(adapter, device.features());
        let shapes = adapter.cooperative_matrix_properties();
        context.capabilities = Arc::new(probe::capabilities(&context, &shapes, offered).await?);
        Ok(options.profile.iter().cloned().fold(context, Self::with_profile))
    }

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
