//! What a thread of the vec kernel has registers for.
//!
//! The figures are fitted to compilers' counts, for NVIDIA's GPUs and for Apple's M1.

use crate::Hardware;

/// The most threads that are worth holding on a core.
const RESIDENT: u32 = 512;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// The most output elements that a thread sums, over all its rows.
    pub sums: u32,
    /// The most rows that share a load. A thread holds four scores of each.
    pub rows: u32,
}

impl Budget {
    pub fn new(hardware: &Hardware) -> Self {
        let sums = if hardware.thread_registers >= registers(64) { 64 } else { 32 };
        Self { sums, rows: sums / 8 }
    }

    /// Whether a thread has no registers beyond the budget, so that exceeding it would spill.
    pub fn is_tight(self) -> bool {
        self.sums < 64
    }

    /// The narrowest team whose lanes can sum `elements` between them.
    pub fn fewest_lanes(self, elements: u32) -> u32 {
        elements.div_ceil(self.sums).next_power_of_two()
    }
}

/// The threads that a core has registers for, if each has that many `sums`.
pub(super) fn resident(hardware: &Hardware, sums: u32) -> u32 {
    (hardware.core_registers / registers(sums)).min(RESIDENT)
}

/// About how many registers a thread with that many `sums` takes.
fn registers(sums: u32) -> u32 {
    40 + 2 * sums
}
