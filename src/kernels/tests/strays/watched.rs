//! A context that reports the stray accesses of its kernels.

use crate::gpu::strays;
use crate::{Capabilities, Context, Region};

/// A context whose kernels are checked. No other context may use its device meanwhile.
pub(crate) struct Watched {
    pub context: Context,
    report: Region,
}

impl Watched {
    pub fn new(context: &Context) -> Self {
        let report = context.allocate(4, 4).unwrap();
        let window = report.window(context.capabilities(), "the report", 0..4).unwrap();
        strays::watch(context.device(), window);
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
        strays::site(self.context.device(), site)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        strays::unwatch(self.context.device());
    }
}
