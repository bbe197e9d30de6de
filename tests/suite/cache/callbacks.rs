//! What the cache makes of a step does not depend on who polls the device, or when.

use wgquant::Options;
use wgquant::wgpu::PollType;

use super::lost;
use super::means::{Means, assert_near, desc};
use crate::support::device;

#[test]
fn a_callback_may_submit_and_poll() {
    // Only this thread may run the callback.
    let context = device::open(&Options::default());
    let mut means = Means::new(&context, &desc(1, None));
    let [first, second] = [(); 2].map(|()| means.record(&[0], 1).unwrap());
    let (device, queue) = (context.device().clone(), context.queue().clone());
    // This is called ahead of whatever else waits for the first step.
    let ahead = context.device().create_command_encoder(&Default::default());
    ahead.on_submitted_work_done(move || {
        queue.submit([second]);
        device.poll(PollType::wait_indefinitely()).unwrap();
    });
    means.submit([ahead.finish(), first], 1, 3.0);
    assert_near(means.step(&[0], 1, 6.0).unwrap()[0], 4.0);
}

#[test]
fn a_wrong_order_is_an_error_whichever_threads_poll() {
    let context = device::open(&Options::default());
    let mut means = Means::new(&context, &desc(1, None));
    let [first, second] = [(); 2].map(|()| means.record(&[0], 1).unwrap());
    for commands in [second, first] {
        let run = || {
            context.queue().submit([commands]);
            context.device().poll(PollType::wait_indefinitely()).unwrap();
        };
        std::thread::scope(|scope| scope.spawn(run).join().unwrap());
    }
    assert_eq!(lost(means.step(&[0], 1, 1.0)), (0, 0));
}
