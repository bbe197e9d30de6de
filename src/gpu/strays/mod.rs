//! For tests: kernels that report what naga's checks would have caught.
//!
//! A driver may hide an index out of range or a division by zero, or let it spoil something else, so
//! results cannot show it. While a device is watched, the kernels that it compiles have checks.

mod checks;

use std::sync::{Mutex, MutexGuard};

use super::Window;

static WATCHES: Mutex<Vec<Watch>> = Mutex::new(Vec::new());

struct Watch {
    device: wgpu::Device,
    report: Window,
    /// What each check guards. A kernel reports an index into these, plus 1.
    sites: Vec<String>,
}

/// Adds checks to the kernels that `device` compiles from now on, which report to `report`.
pub(crate) fn watch(device: &wgpu::Device, report: Window) {
    watches().push(Watch { device: device.clone(), report, sites: Vec::new() });
}

pub(crate) fn unwatch(device: &wgpu::Device) {
    watches().retain(|watch| watch.device != *device);
}

/// What the check numbered `index` guards.
pub(crate) fn site(device: &wgpu::Device, index: u32) -> Option<String> {
    with_watch(device, |watch| watch.sites[index as usize].clone())
}

fn watches() -> MutexGuard<'static, Vec<Watch>> {
    WATCHES.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn with_watch<T>(device: &wgpu::Device, work: impl FnOnce(&mut Watch) -> T) -> Option<T> {
    watches().iter_mut().find(|watch| watch.device == *device).map(work)
}

/// What a watched kernel binds as `strays`.
pub(super) fn window(device: &wgpu::Device) -> Window {
    with_watch(device, |watch| watch.report.clone()).expect("the device is watched")
}

/// `source`, with its checks if `device` is watched.
pub(super) fn watched(device: &wgpu::Device, source: &str) -> String {
    let checked = with_watch(device, |watch| checks::add(source, &mut watch.sites));
    checked.unwrap_or_else(|| source.to_owned())
}
