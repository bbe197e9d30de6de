//! Turning the templates in `wgsl/` into shaders. None of it needs a device.
//!
//! A kernel's root file declares its bindings and chooses its parts. Rust only gives it values.

mod encoder;
mod memory;
mod operand;
mod params;
mod slices;
mod source;
mod templates;
mod values;

pub(crate) use memory::WorkgroupMemory;
pub(crate) use operand::{Decoding, Lookup, Operand, Source, can_defer_scale, lattice};
pub(crate) use params::{DIGIT_BASE, Field, MAX_RECORDED, RECORDED_BYTES, Type, Wgsl, wgsl_struct};
pub(crate) use slices::Slices;
pub(crate) use source::Shader;
#[cfg(test)]
pub(crate) use templates::FILES;
