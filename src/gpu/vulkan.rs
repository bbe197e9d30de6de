//! What a Vulkan driver knows of a GPU and wgpu does not pass on.

use ash::{amd, arm, khr, nv, vk};

use crate::hardware::Reported;

/// What the adapter's driver says, if it is one of Vulkan 1.1 or later.
pub(super) fn report(adapter: &wgpu::Adapter) -> Option<Reported> {
    // SAFETY: the adapter is only asked questions, while the guard keeps it alive.
    let vulkan = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, device) = (vulkan.shared_instance(), vulkan.physical_device_capabilities());
    let version = instance.instance_api_version().min(device.properties().api_version);
    if version < vk::API_VERSION_1_1 {
        return None;
    }

    // Each stays zero unless the driver has its extension.
    let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut amd_built = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
    let mut amd_active = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
    let mut mali = vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM::default();
    let mut dots = vk::PhysicalDeviceShaderIntegerDotProductProperties::default();
    let has = |extension| device.supports_extension(extension);
    let has_dots = version >= vk::API_VERSION_1_3 || has(khr::shader_integer_dot_product::NAME);
    let wanted: [(bool, &mut dyn vk::ExtendsPhysicalDeviceProperties2); 5] = [
        (has(nv::shader_sm_builtins::NAME), &mut nvidia),
        (has(amd::shader_core_properties::NAME), &mut amd_built),
        (has(amd::shader_core_properties2::NAME), &mut amd_active),
        (has(arm::shader_core_builtins::NAME), &mut mali),
        (has_dots, &mut dots),
    ];
    let mut properties = vk::PhysicalDeviceProperties2::default();
    for (_, next) in wanted.into_iter().filter(|(known, _)| *known) {
        properties = properties.push_next(next);
    }
    // SAFETY: the device is this instance's, both have the call, and the device knows each structure.
    unsafe {
        let raw = instance.raw_instance();
        raw.get_physical_device_properties2(vulkan.raw_physical_device(), &mut properties);
    }

    let amd_built = (amd_built.shader_engine_count)
        .saturating_mul(amd_built.shader_arrays_per_engine_count)
        .saturating_mul(amd_built.compute_units_per_shader_array);
    let counts = [
        nvidia.shader_sm_count,
        amd_active.active_compute_unit_count,
        amd_built,
        mali.shader_core_count,
    ];
    Some(Reported {
        cores: counts.into_iter().find(|&count| count > 0),
        // Without the extension, naga multiplies the bytes one by one.
        native_dot4: Some(dots.integer_dot_product4x8_bit_packed_signed_accelerated == vk::TRUE),
        ..Reported::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Context;

    #[test]
    fn every_vulkan_driver_answers_and_no_other_does() {
        let instance = Context::instance();
        let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
        assert!(!adapters.is_empty());
        for adapter in adapters {
            let (info, report) = (adapter.get_info(), report(&adapter));
            assert_eq!(report.is_some(), info.backend == wgpu::Backend::Vulkan, "{info:?}");
            let counted = report.and_then(|report| report.cores).is_some();
            assert!(counted || info.driver != "NVIDIA", "{info:?}");
        }
    }
}
