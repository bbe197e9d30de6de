//! What a thread of the vec kernel has registers for.
//!
//! The figures are fitted to compilers' counts, for NVIDIA's GPUs and for Apple's M1.

use crate::{AttentionDesc, Format, Hardware};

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

    /// Whether a thread has registers beyond the budget.
    pub fn has_spare(self) -> bool {
        self.sums >= 64
    }

    /// The longest slice of K that leaves room for the scores of `rows` rows, where `lanes` share a key.
    pub fn most_key_quads(self, desc: &AttentionDesc, rows: u32, lanes: u32) -> u32 {
        match desc.k_format {
            _ if self.has_spare() => 8,
            _ if rows > self.rows => 1,
            // Several slices are loaded at once, and each is widened in registers.
            Format::BF16 if rows == self.rows && desc.dk > 8 * lanes => 1,
            // Each key has its fifth bits in a register, and in such rows its place within a word too.
            Format::Q5_0 if rows == self.rows && !desc.dk.is_multiple_of(64) => 1,
            _ => 8,
        }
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
