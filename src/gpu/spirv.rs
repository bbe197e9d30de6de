//! Valid SPIR-V for shaders that have both cooperative matrices and atomics in a buffer.
//!
//! Matrices bring in Vulkan's memory model, under which an atomic of device scope needs the capability
//! `VulkanMemoryModelDeviceScope`. wgpu enables the device's feature, but naga 31 does not declare
//! the capability. Such a shader is therefore translated here, and handed to wgpu as SPIR-V.

use wgpu::naga::back::spv;
use wgpu::naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use wgpu::naga::{Module, compact, front, valid};

use crate::shader::Shader;
use crate::{Error, Result};

/// The words ahead of a module's first instruction.
const HEADER_WORDS: usize = 5;
/// `OpCapability VulkanMemoryModelDeviceScope`.
const DEVICE_SCOPE: [u32; 2] = [2 << 16 | 17, 5346];

/// The `source` of `shader` as wgpu would translate it, with the capability if it needs that.
pub(crate) fn translate(shader: &Shader, source: &str) -> Result<Vec<u32>> {
    let mut module = front::wgsl::parse_str(source).map_err(refused)?;
    // wgpu closes the gaps between the numbers of a layout's bindings.
    let mut numbers = Vec::from_iter(module.global_variables.iter().filter_map(|(_, v)| v.binding));
    numbers.sort();
    validate(&module)?;
    compact::compact(&mut module, compact::KeepUnused::No);

    let place = |binding| spv::BindingInfo {
        descriptor_set: 0,
        binding,
        binding_array_size: None,
        external_texture: false,
    };
    let policy =
        if shader.clamped { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    let options = spv::Options {
        // Vulkan 1.1's, which every device with matrices has.
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        binding_map: numbers.into_iter().zip((0..).map(place)).collect(),
        bounds_check_policies: BoundsCheckPolicies {
            index: policy,
            buffer: policy,
            ..Default::default()
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        // naga would declare this capability for any f16, though a device may lack it.
        use_storage_input_output_16: false,
        force_loop_bounding: false,
        emit_int_div_checks: shader.clamped,
        ..Default::default()
    };
    let mut words =
        spv::write_vec(&module, &validate(&module)?, &options, None).map_err(refused)?;
    if shader.needs_device_scope {
        words.splice(HEADER_WORDS..HEADER_WORDS, DEVICE_SCOPE);
    }
    Ok(words)
}

fn validate(module: &Module) -> Result<valid::ModuleInfo> {
    let mut validator =
        valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all());
    validator.validate(module).map_err(refused)
}

fn refused(error: impl std::fmt::Display) -> Error {
    Error::Driver(error.to_string())
}
