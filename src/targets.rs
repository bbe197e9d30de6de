//! Typical devices, for planning and for printing shaders without having one.

use wgpu::Backend;

use crate::apple::AppleSku;
use crate::{Capabilities, Hardware, Tier, Vendor};

impl Capabilities {
    /// A Mac with that chip, under Metal.
    pub fn mac(sku: AppleSku) -> Self {
        Self {
            apple: sku.into(),
            hardware: Hardware::typical(Vendor::Apple, sku.cores()),
            matrix_size: 8,
            ..Self::native(Backend::Metal, Tier::Matrices, 32)
        }
    }

    /// A recent NVIDIA card under its Vulkan driver.
    pub fn nvidia() -> Self {
        let mut card = Self::native(Backend::Vulkan, Tier::Matrices, 32);
        card.limits.max_compute_workgroup_storage_size = 48 << 10;
        card.limits.max_storage_buffers_per_shader_stage = 16;
        Self {
            hardware: Hardware::typical(Vendor::Nvidia, 132),
            matrix_size: 16,
            rounds_to_f16: true,
            workgroups_wait: true,
            takes_spirv: true,
            ..card
        }
    }

    /// A laptop's RDNA2 or RDNA3 GPU under Vulkan. Its subgroups have 32 to 64 lanes, which rules
    /// out matrices.
    pub fn amd() -> Self {
        let mut laptop = Self::native(Backend::Vulkan, Tier::Subgroups, 32);
        laptop.limits.max_compute_workgroup_storage_size = 64 << 10;
        Self { hardware: Hardware::typical(Vendor::Amd, 12), ..laptop }
    }

    /// A laptop's Adreno under Vulkan. Its subgroups have 64 to 128 lanes.
    pub fn adreno() -> Self {
        Self {
            hardware: Hardware::typical(Vendor::Qualcomm, 6),
            ..Self::native(Backend::Vulkan, Tier::Subgroups, 64)
        }
    }

    /// A card under DX12, with DXC.
    pub fn windows() -> Self {
        Self { immediate_bytes: 128, ..Self::native(Backend::Dx12, Tier::Subgroups, 8) }
    }

    /// A browser with WebGPU's default limits, and subgroups of at least `subgroup_width` lanes or none.
    pub fn browser(subgroup_width: Option<u32>) -> Self {
        Self {
            tier: subgroup_width.map_or(Tier::Portable, |_| Tier::Subgroups),
            subgroup_width: subgroup_width.unwrap_or(1),
            ..Self::portable(Backend::BrowserWebGpu)
        }
    }

    fn native(backend: Backend, tier: Tier, subgroup_width: u32) -> Self {
        let limits = wgpu::Limits {
            max_compute_workgroup_storage_size: 32 << 10,
            max_compute_invocations_per_workgroup: 1024,
            max_compute_workgroup_size_x: 1024,
            ..Default::default()
        };
        Self {
            tier,
            subgroup_width,
            keeps_f16_subnormals: true,
            immediate_bytes: 256,
            limits,
            ..Self::portable(backend)
        }
    }
}
