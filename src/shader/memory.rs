//! A kernel's workgroup memory. The planner counts it, and the shader takes its arrays' lengths from it.

use super::operand::{Lookup, codebook_bytes};
use crate::Format;

#[derive(Clone, Debug, Default)]
pub(crate) struct WorkgroupMemory {
    /// What templates see as `len.NAME`.
    pub(super) lengths: Vec<(&'static str, u32)>,
    bytes: u32,
}

impl WorkgroupMemory {
    /// Adds an array of `len` elements of `element_bytes` each.
    pub fn array(mut self, name: &'static str, element_bytes: u32, len: u32) -> Self {
        self.lengths.push((name, len));
        self.with(element_bytes * len)
    }

    /// Adds variables of up to 16 bytes each. Their names are for the reader.
    pub fn small(self, names: &[&str]) -> Self {
        self.with(16 * names.len() as u32)
    }

    /// Adds a larger variable. Its name is for the reader.
    pub fn variable(self, _name: &str, bytes: u32) -> Self {
        self.with(bytes)
    }

    /// Adds the codebook of `format`, if it has one and `lookup` stages it.
    pub fn codebook(self, format: Format, lookup: Lookup) -> Self {
        self.with(if lookup.is_staged() { codebook_bytes(format) } else { 0 })
    }

    pub fn bytes(&self) -> u32 {
        self.bytes
    }

    /// WebGPU rounds each variable up to 16 bytes.
    fn with(self, bytes: u32) -> Self {
        Self { bytes: self.bytes + bytes.next_multiple_of(16), ..self }
    }
}
