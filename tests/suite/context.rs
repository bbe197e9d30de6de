//! Opening devices, and moving bytes.

use wgquant::{Context, Error, Options, Region, Tier, wgpu};

use crate::support::device;

#[test]
fn every_advertised_tier_up_to_subgroups_passes_its_probe() {
    for context in device::tiers() {
        let advertised = context.device().features().contains(Tier::Subgroups.features());
        assert_eq!(context.capabilities().tier >= Tier::Subgroups, advertised, "{context:?}");
    }
}

#[test]
fn a_callers_device_limits_the_tier() {
    pollster::block_on(async {
        let adapter = Context::instance().request_adapter(&Default::default()).await.unwrap();
        let (device, queue) = adapter.request_device(&Default::default()).await.unwrap();
        let context = Context::new(&adapter, &device, &queue, &Options::default()).await.unwrap();
        assert_eq!(context.capabilities().tier, Tier::Portable);
        assert_eq!(context.capabilities().limits, device.limits());
    });
}

#[test]
fn bytes_larger_than_a_buffer_make_the_round_trip() {
    let context = device::cramped();
    let bytes: Vec<u8> = (0..17 * 40_001u32).map(|i| (i % 251) as u8).collect();
    let region = context.upload(&bytes, 17).unwrap();
    assert!(region.slices().count() > 2);
    assert!(region.slices().all(|slice| slice.size() % 17 == 0));
    assert_eq!(context.download_blocking::<u8>(&region).unwrap(), bytes);
    let odd = region.slice(3..300_002);
    assert_eq!(context.download_blocking::<u8>(&odd).unwrap(), bytes[3..300_002]);
}

#[test]
fn reading_a_buffer_that_cannot_be_copied_is_an_error() {
    let context = device::portable();
    let buffer = context.device().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 16,
        usage: wgpu::BufferUsages::STORAGE,
        mapped_at_creation: false,
    });
    let error = context.download_blocking::<u8>(&Region::from(&buffer)).unwrap_err();
    assert!(matches!(error, Error::MissingUsage { .. }), "{error}");
}
