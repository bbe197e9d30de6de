//! The description of a GPU, and how plans follow it.

use wgquant::tuning::{AppleSku, Knobs};
use wgquant::{
    Attention, AttentionDesc, Capabilities, Error, Format, Hardware, Options, Result, Vendor,
    kernels,
};

use crate::support::device;

/// The workgroups that a long cache is split among.
fn workgroups(device: &Capabilities) -> Result<u32> {
    let desc = AttentionDesc::new(32, 8, 128, 1 << 16, Format::Q8_0);
    Ok(Attention::choose(device, &desc, desc.keys, &Knobs::default())?.config.workgroups)
}

#[test]
fn an_m2_ultra_splits_its_work_further_than_an_m1() {
    let [small, large] = [AppleSku::M1, AppleSku::M2Ultra].map(Capabilities::mac);
    assert_eq!((small.hardware.cores, large.hardware.cores), (8, 76));
    assert!(workgroups(&large).unwrap() >= 4 * workgroups(&small).unwrap());
}

#[test]
fn a_named_sku_brings_its_registers_and_leaves_the_cores() {
    let real = device::portable().capabilities();
    assert!(!real.software || real.hardware == Hardware::typical(Vendor::Unknown, 4));
    let posing = device::open(&Options { sku: Some(AppleSku::M2Ultra), ..Options::portable() });
    let mut expected = Hardware::typical(Vendor::Apple, real.hardware.cores);
    expected.core_memory = real.hardware.core_memory;
    assert_eq!(posing.capabilities().hardware, expected);
}

fn with(mut device: Capabilities, numbers: [u32; 4]) -> Capabilities {
    let Hardware { cores, core_registers, thread_registers, core_memory, .. } =
        &mut device.hardware;
    [*cores, *core_registers, *thread_registers, *core_memory] = numbers;
    device
}

const LEAST: [u32; 4] = [1, 8 << 10, 32, 4 << 10];
const MOST: [u32; 4] = [1024, 1 << 20, 256, 1 << 20];

#[test]
fn numbers_that_no_gpu_has_are_refused_by_name() {
    let names = ["cores", "core_registers", "thread_registers", "core_memory"];
    for (index, name) in names.into_iter().enumerate() {
        for wrong in [0, LEAST[index] - 1, MOST[index] + 1, u32::MAX] {
            let mut numbers = LEAST;
            numbers[index] = wrong;
            let error = workgroups(&with(Capabilities::nvidia(), numbers)).unwrap_err();
            assert!(matches!(error, Error::OutOfRange { what, .. } if what == name), "{error}");
        }
    }
}

#[test]
fn the_rules_hold_at_every_extreme_that_is_accepted() {
    let devices = [Capabilities::nvidia(), Capabilities::mac(AppleSku::M1), Capabilities::amd()];
    for (corner, device) in (0..16).flat_map(|corner| devices.clone().map(|one| (corner, one))) {
        let numbers = std::array::from_fn(|index| [LEAST, MOST][corner >> index & 1][index]);
        assert!(workgroups(&with(device, numbers)).unwrap() >= numbers[0]);
    }
    for (device, numbers) in [(Capabilities::adreno(), LEAST), (Capabilities::nvidia(), MOST)] {
        assert!(kernels(&with(device, numbers)).unwrap().len() > 200);
    }
}
