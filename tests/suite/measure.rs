//! The timer, the workloads and their inputs. Nothing here depends on how long anything takes.

use std::time::Duration;

use wgquant::measure::{self, AppendWorkload, AttentionWorkload, BareAttention, Timer, Workload};
use wgquant::{AttentionDesc, DequantizeDesc, Error, Format, MatvecDesc, Paging, Strides};

use crate::support::device;

fn quick(longest_chain: Duration) -> Timer {
    Timer { warm_up: Duration::ZERO, samples: 3, longest_chain }
}

#[test]
fn chains_reach_their_length_and_indices_stay_below_it() {
    let mut seen = Vec::new();
    let timer = quick(Duration::MAX);
    let timing = timer.time(device::best(), 5, |_, index| {
        seen.push(index);
        Ok(())
    });
    assert!(pollster::block_on(timing).unwrap().chain >= 5);
    assert_eq!(seen.into_iter().max(), Some(4));
}

#[test]
fn an_error_while_recording_is_returned() {
    let timer = quick(Duration::MAX);
    let fail = |index| if index == 2 { Err(Error::OutOfMemory) } else { Ok(()) };
    let timing = timer.time(device::best(), 4, |_, index| fail(index));
    assert_eq!(pollster::block_on(timing), Err(Error::OutOfMemory));
}

#[test]
fn bandwidth_is_measured_within_any_limits() {
    for context in [device::portable(), device::cramped()] {
        let rate = pollster::block_on(quick(Duration::ZERO).copy_bandwidth(context)).unwrap();
        assert!(rate.is_finite() && rate > 0.0);
    }
}

/// Requires `workload` to pass its check and to move `bytes`.
#[track_caller]
fn assert_measured<W: Workload>(workload: W, bytes: u64) {
    let timer = quick(Duration::ZERO);
    let measured = pollster::block_on(timer.measure(device::portable(), &workload)).unwrap();
    assert!(measured.comparison.within(W::TOLERANCE), "{}", measured.comparison);
    assert_eq!(measured.bytes, bytes);
}

#[test]
fn workloads_pass_their_checks_and_count_their_bytes() {
    let format = Format::Q8_0;
    assert_measured(MatvecDesc { vectors: 3, ..MatvecDesc::new(format, 40, 64) }, 40 * 68);
    let halves = DequantizeDesc { output: Format::F16, ..DequantizeDesc::new(format, 40, 64) };
    assert_measured(halves, 40 * (68 + 128));
    assert_measured(AppendWorkload::new(format, Format::F16, 2), 16 * (2 * 512 + 136 + 256));

    let strides = Some(Strides::token_major(34, 2 * 48, 2));
    let desc = AttentionDesc {
        queries: 2,
        sequences: 2,
        sinks: true,
        paging: Some(Paging { page_len: 16, pages: 6 }),
        k_strides: strides,
        v_strides: strides,
        ..AttentionDesc::new(4, 2, 32, 40, format)
    };
    let windowed = AttentionWorkload::new(desc).with_mask_window(10);
    assert_measured(windowed.clone(), 4 * 11 * 68);
    assert_measured(BareAttention::from(windowed), 4 * 11 * 68);
}

#[test]
fn samples_repeat_across_buffers() {
    let context = device::cramped();
    let (region, pattern) = measure::sampled(context, Format::MXFP4, 1, 25_001, 96).unwrap();
    let bytes = context.download_blocking::<u8>(&region).unwrap();
    assert!(region.slices().count() > 1 && bytes.len() > 2 * pattern.len());
    assert_eq!(bytes.len(), 25_001 * 51);
    assert!(bytes.chunks(pattern.len()).all(|chunk| pattern.starts_with(chunk)));
}
