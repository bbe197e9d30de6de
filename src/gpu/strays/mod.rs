//! For tests: kernels that report what naga's checks would have caught.
//!
//! A driver may hide an index out of range or a division by zero, or let it spoil something else, so
//! results cannot show it. While a device is [`Watched`], the kernels that it compiles have checks.

mod checks;

use std::sync::{Mutex, MutexGuard};

use super::{Context, Region, Window};
use crate::Capabilities;

static WATCHES: Mutex<Vec<Watch>> = Mutex::new(Vec::new());

struct Watch {
    device: wgpu::Device,
    report: Window,
    /// What each check guards. A kernel reports an index into these, plus 1.
    sites: Vec<String>,
}

/// A context whose kernels are checked. No other context may use its device meanwhile.
pub(crate) struct Watched {
    pub context: Context,
    report: Region,
}

impl Watched {
    pub fn new(context: &Context) -> Self {
        let report = context.allocate(4, 4).unwrap();
        let window = report.window(context.capabilities(), "the report", 0..4).unwrap();
        watches().push(Watch {
            device: context.device().clone(),
            report: window,
            sites: Vec::new(),
        });
        Self { context: context.detached(), report }
    }

    /// Has the device run the kernels of one with `capabilities`, though their results may be wrong.
    pub fn pose_as(&mut self, capabilities: Capabilities) {
        self.context = self.context.posing_as(capabilities);
    }

    /// Runs `work`. If any of its kernels strays, gives one place where that happened.
    pub fn stray_in(&self, work: impl FnOnce(&Context)) -> Option<String> {
        self.context.write(&self.report, &[0u32]).unwrap();
        work(&self.context);
        let site =
            self.context.download_blocking::<u32>(&self.report).unwrap()[0].checked_sub(1)?;
        with_watch(self.context.device(), |watch| watch.sites[site as usize].clone())
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        watches().retain(|watch| watch.device != *self.context.device());
    }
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
