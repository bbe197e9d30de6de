//! The handle that everything on a device hangs from.

use std::collections::HashMap;
use std::fmt;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::kernel::MAX_IMMEDIATE_BYTES;
use super::{Capabilities, Kernel, Options, metal, probe, scalar};
use crate::profile::{self, Profile};
use crate::{Error, Result};

/// A device, what it was found capable of, and its compiled kernels. Clones share them.
///
/// Its futures run on any executor, and need no one else to poll the device. Polling one never
/// waits for the device, though it may compile a kernel or copy data.
#[derive(Clone)]
pub struct Context {
    pub(super) shared: Arc<Shared>,
    pub(super) capabilities: Arc<Capabilities>,
}

pub(super) struct Shared {
    device: wgpu::Device,
    queue: wgpu::Queue,
    info: wgpu::AdapterInfo,
    /// Whether the caller named the SKU.
    named_sku: bool,
    /// Compiled kernels, by their source.
    pub kernels: Mutex<HashMap<String, Kernel>>,
    /// The table that recorded scalars index.
    pub integers: wgpu::Buffer,
}

impl Context {
    /// Joins the caller's own device, and probes it.
    ///
    /// Kernels use the features that the device was created with (see [`Tier::features`];
    /// `IMMEDIATES` makes dispatches quicker) and stay within its limits.
    /// Its error and device-lost callbacks are left alone.
    ///
    /// [`Tier::features`]: crate::Tier::features
    #[cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
    pub async fn new(
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        options: &Options,
    ) -> Result<Self> {
        let info = adapter.get_info();
        let capabilities = Capabilities {
            software: info.device_type == wgpu::DeviceType::Cpu,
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
        let shared = Shared {
            integers: catch(device, || scalar::table(device))??,
            device: device.clone(),
            queue: queue.clone(),
            info,
            named_sku: options.sku.is_some(),
            kernels: Mutex::default(),
        };
        let mut context = Self { shared: Arc::new(shared), capabilities: Arc::new(capabilities) };
        // The driver whose submit blocks also compiles only between submissions.
        context.ready_to_submit().await?;
        let offered = options.highest_tier(adapter, device.features());
        context.capabilities = Arc::new(probe::capabilities(&context, adapter, offered).await?);
        Ok(options.profile.iter().cloned().fold(context, Self::with_profile))
    }

    /// This context, with plans that take their configurations from `profile` where it has them.
    ///
    /// A profile of another device is left unused, and the log says why. So is any profile if
    /// [`Options::sku`] asks for a SKU's rows, and so is an entry whose shader has changed.
    #[must_use]
    pub fn with_profile(mut self, profile: Profile) -> Self {
        match profile.check(&self.device_key()) {
            Err(error) => log::warn!("the profile is left unused: {error}"),
            Ok(()) if self.shared.named_sku => {
                log::warn!("the profile is left unused: a SKU's rows were asked for");
            }
            Ok(()) => Arc::make_mut(&mut self.capabilities).profile = Some(Arc::new(profile)),
        }
        self
    }

    /// What a profile is keyed by: the adapter's name, the back end, the tier and the workgroup
    /// memory, as in `apple-m2_metal_subgroups_32k`. It is fit for a file's name.
    pub fn device_key(&self) -> String {
        let Capabilities { backend, tier, limits, .. } = self.capabilities();
        let memory = limits.max_compute_workgroup_storage_size / 1024;
        format!("{}_{backend}_{tier}_{memory}k", profile::key(&self.shared.info.name))
    }

    /// The same device with no profile, and with compiled kernels of its own.
    #[cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
    pub(crate) fn detached(&self) -> Self {
        let Shared { device, queue, info, named_sku, integers, .. } = &*self.shared;
        let shared = Shared {
            device: device.clone(),
            queue: queue.clone(),
            info: info.clone(),
            named_sku: *named_sku,
            kernels: Mutex::default(),
            integers: integers.clone(),
        };
        let capabilities = Capabilities { profile: None, ..self.capabilities().clone() };
        Self { shared: Arc::new(shared), capabilities: Arc::new(capabilities) }
    }

    /// The device.
    pub fn device(&self) -> &wgpu::Device {
        &self.shared.device
    }

    /// The device's queue.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.shared.queue
    }

    /// The adapter's name, driver and back end.
    pub fn adapter_info(&self) -> &wgpu::AdapterInfo {
        &self.shared.info
    }

    /// The tier, SKU and limits that plans are made for.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Runs `work`, turning what wgpu reports meanwhile into an error.
    pub(crate) fn catch<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        catch(self.device(), work)
    }

    /// [`Self::catch`] for work that makes something. On a lost device wgpu reports nothing, and
    /// hands out objects that do nothing: only mapping one shows it.
    pub(crate) fn create<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        self.catch(|| {
            let made = work();
            filled_buffer(self.device(), &[0; 4], wgpu::BufferUsages::MAP_WRITE).map(|_| made)
        })?
    }
}

/// A buffer that holds `contents`, a whole number of words. wgpu's own helper panics on a lost device.
pub(super) fn filled_buffer(
    device: &wgpu::Device,
    contents: &[u8],
    usage: wgpu::BufferUsages,
) -> Result<wgpu::Buffer> {
    let buffer = device.create_buffer(&wgpu::BufferDescriptor {
        label: Some("wgquant constants"),
        size: contents.len() as u64,
        usage,
        mapped_at_creation: true,
    });
    let lost = |_| Error::DeviceLost("the device is lost".to_owned());
    buffer.get_mapped_range_mut(..).map_err(lost)?.copy_from_slice(contents);
    buffer.unmap();
    Ok(buffer)
}

fn catch<T>(device: &wgpu::Device, work: impl FnOnce() -> T) -> Result<T> {
    use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
    if cfg!(target_family = "wasm") {
        // A browser answers a scope only later. Its errors go to the device's own handler, and
        // the receipt of `Context::run` shows that work was dropped.
        return Ok(work());
    }
    let scopes = [Validation, Internal, OutOfMemory].map(|filter| device.push_error_scope(filter));
    let value = work();
    let mut first = None;
    for scope in scopes.into_iter().rev() {
        if let Poll::Ready(error) =
            pin!(scope.pop()).poll(&mut std::task::Context::from_waker(Waker::noop()))
        {
            first = first.or(error);
        }
    }
    match first {
        None => Ok(value),
        Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::OutOfMemory),
        Some(error) => Err(Error::Driver(error.to_string())),
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("adapter", &self.shared.info.name)
            .field("tier", &self.capabilities.tier)
            .finish_non_exhaustive()
    }
}
