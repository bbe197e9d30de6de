//! Describing an adapter's hardware: by the system's word where it has one, and otherwise by a guess.

use wgpu::DeviceType;

use crate::apple::{AppleGpu, AppleSku};
use crate::hardware::{MAX_CORES, Reported};
use crate::{Hardware, Vendor};

/// The hardware that plans are made for, where the caller may have named a `sku`.
pub(super) fn hardware(
    adapter: &wgpu::Adapter,
    device: &wgpu::Device,
    sku: Option<AppleSku>,
) -> Hardware {
    from_report(&adapter.get_info(), report(adapter, device).unwrap_or_default(), sku)
}

#[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
fn report(adapter: &wgpu::Adapter, _: &wgpu::Device) -> Option<Reported> {
    super::vulkan::report(adapter)
}

#[cfg(target_os = "macos")]
fn report(_: &wgpu::Adapter, _: &wgpu::Device) -> Option<Reported> {
    Some(Reported { cores: super::metal::cores(), ..Reported::default() })
}

#[cfg(all(target_family = "wasm", not(target_os = "emscripten")))]
fn report(_: &wgpu::Adapter, device: &wgpu::Device) -> Option<Reported> {
    let vendor = Vendor::named_in(&device.as_webgpu()?.adapter_info().vendor());
    Some(Reported { vendor, ..Reported::default() })
}

#[cfg(not(any(
    windows,
    target_os = "linux",
    target_os = "android",
    target_os = "freebsd",
    target_os = "macos",
    all(target_family = "wasm", not(target_os = "emscripten")),
)))]
fn report(_: &wgpu::Adapter, _: &wgpu::Device) -> Option<Reported> {
    None
}

fn from_report(info: &wgpu::AdapterInfo, reported: Reported, sku: Option<AppleSku>) -> Hardware {
    let sku = sku.filter(|sku| *sku != AppleSku::Generic);
    let real = real(info, reported, sku);
    match sku {
        Some(_) => Hardware {
            core_memory: real.core_memory,
            ..Hardware::typical(Vendor::Apple, real.cores)
        },
        None => real,
    }
}

/// The device as it is. An Apple GPU that hides its name is taken to be `sku`.
fn real(info: &wgpu::AdapterInfo, reported: Reported, sku: Option<AppleSku>) -> Hardware {
    if info.device_type == DeviceType::Cpu {
        return Hardware::typical(Vendor::Unknown, 4);
    }
    // Metal gives no id, and Asahi Linux gives Mesa's.
    let vendor = (reported.vendor)
        .or(Vendor::with_pci_id(info.vendor))
        .or(Vendor::named_in(&info.name))
        .unwrap_or(Vendor::Unknown);
    let chip = match AppleGpu::from_adapter_name(&info.name).sku {
        AppleSku::Generic => sku.unwrap_or_default(),
        chip => chip,
    };
    let counted = reported.cores.filter(|cores| (1..=MAX_CORES).contains(cores));
    let typical =
        Hardware::typical(vendor, counted.unwrap_or(guess(vendor, info.device_type, chip)));
    Hardware { native_dot4: reported.native_dot4.unwrap_or(typical.native_dot4), ..typical }
}

/// The cores of a good laptop's GPU of that kind.
///
/// A browser does not tell the kind, so there it is a large GPU's count: a small one loses little by
/// working through several waves, while a large one would be left idle.
fn guess(vendor: Vendor, kind: DeviceType, chip: AppleSku) -> u32 {
    match (vendor, kind) {
        (Vendor::Apple, DeviceType::Other) if chip == AppleSku::Generic => 40,
        (Vendor::Nvidia, DeviceType::Other) => 128,
        (Vendor::Amd | Vendor::Unknown, DeviceType::Other) => 64,
        (Vendor::Apple, _) => chip.cores(),
        (Vendor::Nvidia, DeviceType::IntegratedGpu) => 16,
        (Vendor::Nvidia, _) => 48,
        (Vendor::Amd, DeviceType::IntegratedGpu) => 12,
        (Vendor::Amd, _) => 32,
        (Vendor::Intel, DeviceType::DiscreteGpu | DeviceType::Other) => 24,
        (Vendor::Intel, _) | (Vendor::Unknown, DeviceType::IntegratedGpu) => 8,
        (Vendor::Qualcomm, _) => 6,
        (Vendor::Unknown, _) => 32,
    }
}

#[cfg(test)]
mod tests {
    use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu, Other};

    use super::*;
    use crate::Vendor::{Amd, Apple, Intel, Nvidia, Qualcomm, Unknown};

    fn adapter(name: &str, vendor: u32, kind: DeviceType) -> wgpu::AdapterInfo {
        let plain = wgpu::AdapterInfo::new(kind, wgpu::Backend::Noop);
        wgpu::AdapterInfo { name: name.to_owned(), vendor, ..plain }
    }

    fn driver(cores: u32, native_dot4: bool) -> Reported {
        Reported { vendor: None, cores: Some(cores), native_dot4: Some(native_dot4) }
    }

    #[test]
    fn the_systems_word_comes_first_unless_it_is_nonsense() {
        let h100 = adapter("NVIDIA H100 80GB HBM3", 0x10de, DiscreteGpu);
        assert_eq!(from_report(&h100, driver(132, true), None), Hardware::typical(Nvidia, 132));
        assert_eq!(from_report(&h100, driver(u32::MAX, true), None).cores, 48);
        let rx580 = from_report(&adapter("RX 580", 0x1002, DiscreteGpu), driver(36, false), None);
        assert_eq!((rx580.vendor, rx580.cores, rx580.native_dot4), (Amd, 36, false));
        let binned = from_report(&adapter("Apple M1 Max", 0, Other), driver(24, false), None);
        assert_eq!(binned, Hardware::typical(Apple, 24));
    }

    #[test]
    fn without_it_the_name_and_the_kind_decide() {
        for (name, id, kind, vendor, cores) in [
            ("Apple M2 Ultra", 0, IntegratedGpu, Apple, 76),
            ("Apple M1 (G13G B1)", 0x10005, IntegratedGpu, Apple, 8),
            ("Apple Paravirtual device", 0, IntegratedGpu, Apple, 16),
            ("AMD Radeon Pro 5500M", 0, DiscreteGpu, Amd, 32),
            ("Radeon 780M Graphics", 0x1002, IntegratedGpu, Amd, 12),
            ("Intel(R) Iris(TM) Plus Graphics", 0, IntegratedGpu, Intel, 8),
            ("Qualcomm(R) Adreno(TM) X1-85 GPU", 0x4d4f_4351, IntegratedGpu, Qualcomm, 6),
            ("Mali-G78", 0x13b5, IntegratedGpu, Unknown, 8),
            ("", 0, Other, Unknown, 64),
            ("Intel's software renderer", 0x8086, Cpu, Unknown, 4),
        ] {
            let found = from_report(&adapter(name, id, kind), Reported::default(), None);
            assert_eq!(found, Hardware::typical(vendor, cores), "{name}");
        }
    }

    #[test]
    fn a_named_sku_has_the_real_cores_unless_it_is_the_chip_that_a_browser_hides() {
        let (h100, sku) = (adapter("H100", 0x10de, DiscreteGpu), Some(AppleSku::M4Max));
        let posing = Hardware { core_memory: 48 << 10, ..Hardware::typical(Apple, 132) };
        assert_eq!(from_report(&h100, driver(132, true), sku), posing);
        assert_eq!(from_report(&h100, driver(132, true), Some(AppleSku::Generic)).vendor, Nvidia);
        assert_eq!(from_report(&adapter("Apple M1", 0, Other), Reported::default(), sku).cores, 8);
        let safari = Reported { vendor: Vendor::named_in("apple"), ..Reported::default() };
        assert_eq!(from_report(&adapter("", 0, Other), safari, sku), Hardware::typical(Apple, 40));
        let small = from_report(&adapter("", 0, Other), safari, Some(AppleSku::M1));
        assert_eq!(small.cores, 8);
    }
}
