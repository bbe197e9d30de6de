//! The timer and the benchmark inputs. Nothing here depends on how long anything takes.

use std::time::Duration;

use wgquant::measure::{self, Timer};
use wgquant::{Error, Format};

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

#[test]
fn samples_repeat_across_buffers() {
    let context = device::cramped();
    let (region, pattern) = measure::sampled(context, Format::MXFP4, 1, 25_001, 96).unwrap();
    let bytes = context.download_blocking::<u8>(&region).unwrap();
    assert!(region.slices().count() > 1 && bytes.len() > 2 * pattern.len());
    assert_eq!(bytes.len(), 25_001 * 51);
    assert!(bytes.chunks(pattern.len()).all(|chunk| pattern.starts_with(chunk)));
}
