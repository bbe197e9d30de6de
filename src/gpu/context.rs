//! The handle that everything on a device hangs from.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::digits;
use super::errors::{catch, filled_buffer};
use super::kernel::Kernel;
use crate::profile::{self, Profile};
use crate::shader::Shader;
use crate::{Capabilities, Result};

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
    /// Compiled kernels. Finding one does not render its source, which takes milliseconds.
    pub kernels: Mutex<HashMap<Shader, Kernel>>,
    /// The table that the digits of recorded numbers index.
    pub integers: wgpu::Buffer,
}

impl Context {
    /// A context that has compiled nothing, and takes `capabilities` on trust.
    #[cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
    pub(super) fn unprobed(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        info: wgpu::AdapterInfo,
        capabilities: Capabilities,
        named_sku: bool,
    ) -> Result<Self> {
        let shared = Shared {
            integers: catch(device, || digits::table(device))??,
            device: device.clone(),
            queue: queue.clone(),
            info,
            named_sku,
            kernels: Mutex::default(),
        };
        Ok(Self { shared: Arc::new(shared), capabilities: Arc::new(capabilities) })
    }

    /// This context, with plans that take their configurations from `profile` where it has them.
    ///
    /// A profile of another device is left unused, and the log says why. So is any profile if
    /// [`Options::sku`](crate::Options::sku) asks for a SKU's rows, and so is an entry whose shader has changed.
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

    /// This context, with the kernels of a device that has `capabilities`.
    #[cfg(test)]
    pub(crate) fn posing_as(&self, capabilities: Capabilities) -> Self {
        Self { capabilities: Arc::new(capabilities), ..self.clone() }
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

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("adapter", &self.shared.info.name)
            .field("tier", &self.capabilities.tier)
            .finish_non_exhaustive()
    }
}
