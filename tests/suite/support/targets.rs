//! Devices that are not at hand.

use wgquant::{Capabilities, Tier, wgpu::Backend};

fn native(backend: Backend, tier: Tier, subgroup_width: u32, kibibytes: u32) -> Capabilities {
    let mut capabilities = Capabilities::portable(backend);
    capabilities.tier = tier;
    capabilities.subgroup_width = subgroup_width;
    capabilities.keeps_f16_subnormals = true;
    capabilities.immediate_bytes = 256;
    capabilities.limits.max_compute_workgroup_storage_size = kibibytes << 10;
    capabilities.limits.max_compute_invocations_per_workgroup = 1024;
    capabilities.limits.max_compute_workgroup_size_x = 1024;
    capabilities
}

/// Apple silicon under Metal.
pub fn mac() -> Capabilities {
    let mut capabilities = native(Backend::Metal, Tier::Matrices, 32, 32);
    capabilities.matrix_size = 8;
    capabilities
}

/// An NVIDIA card under Vulkan.
pub fn nvidia() -> Capabilities {
    let mut capabilities = native(Backend::Vulkan, Tier::Matrices, 32, 48);
    capabilities.matrix_size = 16;
    capabilities.workgroups_wait = true;
    capabilities.takes_spirv = true;
    capabilities.limits.max_storage_buffers_per_shader_stage = 16;
    capabilities
}

/// A card under DX12, with DXC.
pub fn windows() -> Capabilities {
    let mut capabilities = native(Backend::Dx12, Tier::Subgroups, 8, 32);
    capabilities.immediate_bytes = 128;
    capabilities
}

/// A browser with WebGPU's default limits, and subgroups of at least `subgroup_width` lanes or none.
pub fn browser(subgroup_width: Option<u32>) -> Capabilities {
    let mut capabilities = Capabilities::portable(Backend::BrowserWebGpu);
    if let Some(width) = subgroup_width {
        (capabilities.tier, capabilities.subgroup_width) = (Tier::Subgroups, width);
    }
    capabilities
}
