//! How many operations a timed chain has.

use std::time::Duration;

/// The most operations in a chain.
pub(super) const MAX_CHAIN: u32 = 1 << 14;
/// A chain lasts this many times as long as the error in its time, which is then 2% of it.
const ERRORS: u32 = 50;
/// Late reports stretch a chain to this many times the longest that was asked for, at most.
const MAX_STRETCH: u32 = 10;

/// What blurs the time of a chain.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::measure) struct Resolution {
    /// The smallest advance that the clock shows. Browsers coarsen theirs to 0.1 ms or more.
    pub clock_step: Duration,
    /// How long after its end a chain may be reported as done. Browsers take milliseconds.
    pub latency: Duration,
}

/// What a chain's length has to meet.
#[derive(Clone, Copy, Debug)]
pub(in crate::measure) struct Length {
    /// The operations in a chain, unless one of the times below says otherwise.
    wanted: u32,
    /// A chain grows until it lasts this long.
    pub shortest: Duration,
    /// A chain stops short of `wanted` to last about this long at most.
    longest: Duration,
}

impl Length {
    /// Chains of `wanted` operations, or fewer to stay within `longest`, or more if `resolution`
    /// would blur their time.
    pub fn new(wanted: u32, longest: Duration, resolution: Resolution) -> Self {
        let for_latency = (resolution.latency * ERRORS).min(longest.saturating_mul(MAX_STRETCH));
        Self { wanted, shortest: for_latency.max(resolution.clock_step * ERRORS), longest }
    }

    /// The next length to try after a chain of `len` that `took` this long. `None` if `len` will do.
    pub fn next(&self, len: u32, took: Duration) -> Option<u32> {
        if took < self.shortest && len < MAX_CHAIN {
            let growth = (1.1 * self.shortest.div_duration_f64(took)).min(4.0);
            Some(((f64::from(len) * growth).ceil() as u32).min(MAX_CHAIN))
        } else if took <= self.longest / 2 && len < self.wanted {
            Some((2 * len).min(self.wanted))
        } else {
            None
        }
    }
}
