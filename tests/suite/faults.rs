//! A device that is lost, runs out of memory or drops work gives errors, never panics or results.

use std::time::Duration;

use wgquant::measure::{Timer, TuneOptions, tune};
use wgquant::{
    Attention, AttentionCase, AttentionDesc, Context, Error, Format, Options, PlanOptions, Result,
    sample, wgpu,
};

use crate::support::device;

/// The outcome of each one-call helper.
fn helpers(context: &Context, case: &AttentionCase) -> [(&'static str, Result<()>); 7] {
    let blocks = sample::blocks(Format::Q4_0, 1, 64).unwrap();
    let timer = Timer { warm_up: Duration::ZERO, ..Timer::default() };
    let shapes = [(&case.desc).into()];
    [
        ("dequantize", context.dequantize_blocking::<f32>(Format::Q4_0, &blocks).map(drop)),
        ("quantize", context.quantize_blocking(Format::Q4_0, &[1.0; 32]).map(drop)),
        ("matvec", context.matvec_blocking(Format::Q4_0, &blocks, 2, 32, &[1.0; 32]).map(drop)),
        ("attention", context.attention_blocking(&case.desc, &case.data()).map(drop)),
        ("run", context.run_blocking(|_| Ok(()))),
        ("time", pollster::block_on(timer.time(context, 1, |_, _| Ok(()))).map(drop)),
        (
            "tune",
            pollster::block_on(tune(context, &shapes, &TuneOptions::default(), |_| {})).map(drop),
        ),
    ]
}

#[test]
fn a_lost_device_is_an_error_everywhere() {
    let context = device::open(&Options::default());
    let case = AttentionCase::sample(&AttentionDesc::new(2, 1, 32, 40, Format::F16), 1).unwrap();
    let plan = Attention::plan(&context, &case.desc).unwrap();
    let buffers = plan.upload(&case.data()).unwrap();
    let bound = plan.bind(&buffers).unwrap();
    let large = context.allocate(32 << 20, 4).unwrap();
    context.device().destroy();

    let unseen = PlanOptions { knobs: "threads=32".parse().unwrap(), ..PlanOptions::default() };
    let steps = [
        ("plan", Attention::plan_with(&context, &case.desc, &unseen).map(drop)),
        ("bind", plan.bind(&buffers).map(drop)),
        ("record", context.run_blocking(|pass| bound.record(pass, 40))),
        ("allocate", context.allocate(64, 4).map(drop)),
        ("write", context.write(&buffers.q, &[0f32; 4])),
        ("large write", context.write(&large, &vec![0u8; 32 << 20])),
        ("finish", pollster::block_on(context.finish())),
        ("download", context.download_blocking::<f32>(&buffers.out).map(drop)),
    ];
    let wrong: Vec<_> = (steps.into_iter().chain(helpers(&context, &case)))
        .filter(|(_, outcome)| !matches!(outcome, Err(Error::DeviceLost(_))))
        .collect();
    assert_eq!(wrong, []);
}

#[test]
fn work_that_is_dropped_after_recording_is_an_error() {
    let context = device::open(&Options::portable());
    let outcome = context.run_blocking(|_| {
        context.device().destroy();
        Ok(())
    });
    assert!(matches!(outcome, Err(Error::DeviceLost(_))), "{outcome:?}");
}

#[test]
fn a_pass_that_the_driver_refuses_is_an_error_and_the_device_goes_on() {
    let context = device::portable();
    let outcome = context.run_blocking(|pass: &mut wgpu::ComputePass<'_>| {
        pass.dispatch_workgroups(1, 1, 1);
        Ok(())
    });
    assert!(matches!(outcome, Err(Error::Driver(_))), "{outcome:?}");
    assert_eq!(context.run_blocking(|_| Ok(())), Ok(()));
}

#[test]
#[ignore = "it takes all the memory there is; .ci/run gives it a small address space and the software driver"]
fn running_out_of_memory_is_an_error_and_the_device_goes_on() {
    let context = device::open(&Options::default());
    let desc = AttentionDesc::new(2, 1, 32, 40, Format::F16);
    let case = AttentionCase::sample(&desc, 1).unwrap();
    context.attention_blocking(&case.desc, &case.data()).unwrap();
    // Small inputs whose outputs or scratch memory take 100 MB and more.
    let blocks = sample::blocks(Format::Q1_0, 1, 1 << 25).unwrap();
    let wide =
        AttentionDesc { queries: 1 << 10, ..AttentionDesc::new(1 << 10, 1, 32, 40, Format::F16) };
    let wide = AttentionCase::sample(&AttentionDesc { dk: 8, ..wide }, 1).unwrap();
    let long = AttentionCase::sample(
        &AttentionDesc { queries: 1 << 9, keys: 1 << 15, dk: 8, dv: 512, ..desc },
        1,
    )
    .unwrap();
    let split =
        PlanOptions { knobs: "tile=128 workgroups=65536".parse().unwrap(), min_keys: 1 << 15 };
    let plan = Attention::plan_with(&context, &long.desc, &split).unwrap();
    let buffers = plan.upload(&long.data()).unwrap();
    let wide_plan = Attention::plan(&context, &wide.desc).unwrap();
    let (large, bytes) = (context.allocate(64 << 20, 4).unwrap(), vec![0u8; 64 << 20]);

    let mut hoard = Vec::new();
    let refusal = loop {
        match context.allocate(16 << 20, 4) {
            Ok(region) => hoard.push(region),
            Err(error) => break error,
        }
    };
    assert_eq!(refusal, Error::OutOfMemory);
    assert_eq!(context.write(&large, &bytes), Err(Error::OutOfMemory));
    // The host needs a little of the same address space.
    hoard.truncate(hoard.len() - 4);
    context.run_blocking(|_| Ok(())).unwrap();
    assert_eq!(plan.bind(&buffers).err(), Some(Error::OutOfMemory));
    assert_eq!(
        context.dequantize_blocking::<f32>(Format::Q1_0, &blocks).err(),
        Some(Error::OutOfMemory)
    );
    assert_eq!(wide_plan.run_blocking(&wide.data()).err(), Some(Error::OutOfMemory));
    drop(hoard);
    assert!(context.attention_blocking(&case.desc, &case.data()).is_ok());
}
