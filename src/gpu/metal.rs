//! What Apple's systems know of a GPU and wgpu does not pass on.

use crate::apple::AppleGpu;

/// The SKU by the adapter's name, and the family by Metal's word where there is one. A chip that
/// no table lists then still gets its family's rows.
pub(super) fn identify(adapter: &wgpu::Adapter) -> AppleGpu {
    let named = AppleGpu::from_adapter_name(&adapter.get_info().name);
    AppleGpu { family: family(adapter).unwrap_or(named.family), ..named }
}

/// The `N` of the highest `MTLGPUFamilyApple<N>` that the adapter supports.
#[cfg(target_vendor = "apple")]
fn family(adapter: &wgpu::Adapter) -> Option<u32> {
    use objc2_metal::{MTLDevice, MTLGPUFamily};
    // SAFETY: the device is only asked questions, while the guard keeps it alive.
    let metal = unsafe { adapter.as_hal::<wgpu::hal::api::Metal>() }?;
    // Family N has the raw value 1000 + N, and Metal denies those that it does not know.
    (1..=32).rev().find(|n| metal.raw_device().supportsFamily(MTLGPUFamily(1000 + *n as isize)))
}

#[cfg(not(target_vendor = "apple"))]
fn family(_: &wgpu::Adapter) -> Option<u32> {
    None
}

/// The cores of the Mac's own GPU, by IOKit's word. An Intel Mac and a virtual one have no such entry.
#[cfg(target_os = "macos")]
pub(super) fn cores() -> Option<u32> {
    use objc2_core_foundation::{CFNumber, CFRetained, CFString};
    use objc2_io_kit as io;
    let key = CFString::from_static_str("gpu-core-count");
    // SAFETY: the name is a C string, a mutable dictionary is a dictionary, and the service is
    // released once, after its last use.
    let property = unsafe {
        let matching = io::IOServiceMatching(c"AGXAccelerator".as_ptr())?;
        // Port 0 is the default, whose constant changed its name in macOS 12.
        let service =
            io::IOServiceGetMatchingService(0, Some(CFRetained::cast_unchecked(matching)));
        if service == 0 {
            return None;
        }
        let property = io::IORegistryEntryCreateCFProperty(service, Some(&key), None, 0);
        io::IOObjectRelease(service);
        property
    }?;
    property.downcast_ref::<CFNumber>()?.as_i64()?.try_into().ok()
}
