//! Valid SPIR-V for shaders that have both cooperative matrices and atomics in a buffer.
//!
//! Matrices bring in Vulkan's memory model, under which an atomic of device scope needs the capability
//! `VulkanMemoryModelDeviceScope`. wgpu enables the device's feature, but naga 31 does not declare
//! the capability. Such a shader is therefore translated here, and handed to wgpu as SPIR-V.

use wgpu::naga::back::spv;
use wgpu::naga::{front, valid};

use crate::{Error, Result};

/// The words ahead of a module's first instruction.
const HEADER_WORDS: usize = 5;
/// `OpCapability VulkanMemoryModelDeviceScope`.
const DEVICE_SCOPE: [u32; 2] = [2 << 16 | 17, 5346];

/// `wgsl` as wgpu would translate it without naga's checks, and with the missing capability.
pub(crate) fn with_device_scope(wgsl: &str) -> Result<Vec<u32>> {
    let refused = |error: &dyn std::fmt::Display| Error::Driver(error.to_string());
    let module = front::wgsl::parse_str(wgsl).map_err(|error| refused(&error))?;
    let info = valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all())
        .validate(&module)
        .map_err(|error| refused(&error))?;
    let options = spv::Options {
        // Vulkan 1.1's. A kernel with matrices needs nothing later.
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    let mut words =
        spv::write_vec(&module, &info, &options, None).map_err(|error| refused(&error))?;
    words.splice(HEADER_WORDS..HEADER_WORDS, DEVICE_SCOPE);
    Ok(words)
}
