//! Opening devices, and moving bytes.

use wgquant::{Context, Error, Options, Region, Tier, wgpu};

use crate::support::device;

#[test]
fn every_advertised_tier_up_to_subgroups_passes_its_probe() {
    for context in device::all_tiers() {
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

#[test]
fn only_what_one_binding_holds_can_be_bound_whole() {
    let context = device::cramped();
    let (region, capabilities) = (context.allocate(300 << 10, 4).unwrap(), context.capabilities());
    let part = region.slice(512..522);
    let Ok(wgpu::BindingResource::Buffer(binding)) = part.binding(capabilities) else { panic!() };
    assert_eq!((binding.offset, binding.size.map(u64::from)), (512, Some(12)));
    for bytes in [0..0, 32..64, 0..65 << 10, 255 << 10..257 << 10] {
        assert!(region.slice(bytes.clone()).binding(capabilities).is_err(), "{bytes:?}");
    }
}

#[test]
fn finishing_waits_for_what_was_submitted() {
    let context = device::portable();
    let (sender, receiver) = std::sync::mpsc::channel();
    context.upload(&[1u32; 1024], 4).unwrap();
    context.queue().submit([]);
    context.queue().on_submitted_work_done(move || sender.send(()).unwrap());
    pollster::block_on(context.finish()).unwrap();
    receiver.try_recv().unwrap();
}
