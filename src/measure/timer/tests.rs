//! The timer against models of a native driver and of a browser, on a clock that the tests control.

use std::time::Duration;

use super::runner::Lap;
use super::{Length, Resolution, Runner, Timer, Timing};
use crate::Result;

/// A GPU that runs at a fifth of its clock until it has had 0.4 s of nearly unbroken load.
/// All times are in microseconds.
#[derive(Clone, Default)]
struct Model {
    /// What an operation takes at the full clock.
    cost: f64,
    clock_step: f64,
    /// A completion is reported from one to two times this late.
    latency: f64,
    /// The chain, counted from 0, that first waits 0.3 s for a compiler.
    stalled: Option<u32>,
    chains: u32,
    time: f64,
    /// When the GPU will have run all that was submitted.
    done: f64,
    /// Its busy time less its idle time, up to what the full clock needs.
    load: f64,
}

const FULL_LOAD: f64 = 400e3;

impl Model {
    fn native(cost: f64) -> Self {
        Self { cost, clock_step: 0.03, latency: 10.0, ..Self::default() }
    }

    fn browser(cost: f64) -> Self {
        Self { cost, clock_step: 100.0, latency: 1500.0, ..Self::default() }
    }

    /// Times chains of 64, with a reported `latency` in milliseconds.
    fn time(mut self, latency: u64) -> Timing {
        let resolution = Resolution {
            clock_step: Duration::from_secs_f64(self.clock_step / 1e6),
            latency: Duration::from_millis(latency),
        };
        let timer = Timer::default();
        let length = Length::new(64, timer.longest_chain, resolution);
        let timing = pollster::block_on(timer.time_on(&mut self, &length)).unwrap();
        assert!(self.now() < Duration::from_secs(8), "it took {:?}", self.now());
        timing
    }
}

impl Runner for Model {
    fn now(&self) -> Duration {
        Duration::from_secs_f64((self.time / self.clock_step).floor() * self.clock_step / 1e6)
    }

    fn submit(&mut self, len: u32) -> Result<()> {
        let stall = if self.stalled == Some(self.chains) { 300e3 } else { 0.0 };
        self.chains += 1;
        let start = self.done.max(self.time) + stall;
        if self.load < FULL_LOAD || start - self.done > 2e6 {
            self.load = (self.load - (start - self.done)).max(0.0);
        }
        self.done = start;
        for _ in 0..len {
            let cost = if self.load < FULL_LOAD { 5.0 * self.cost } else { self.cost };
            self.done += cost;
            self.load = (self.load + cost).min(FULL_LOAD);
        }
        Ok(())
    }

    async fn run(&mut self, len: u32) -> Result<Lap> {
        let submitted = self.now();
        self.submit(len)?;
        let jitter = fastrand::Rng::with_seed(self.chains.into()).f64();
        self.time = self.done + self.latency * (1.0 + jitter);
        Ok(Lap { recording: Duration::ZERO, running: self.now() - submitted })
    }
}

#[track_caller]
fn assert_near(timing: Timing, cost: f64) {
    assert!((cost..1.05 * cost).contains(&timing.micros), "{timing:?} for {cost} us");
}

#[test]
fn late_reports_and_an_idle_gpu_do_not_show_in_a_browsers_figures() {
    for cost in [5.0, 20.0, 400.0, 30e3] {
        assert_near(Model::browser(cost).time(2), cost);
    }
}

#[test]
fn a_stall_in_one_of_the_first_chains_does_not_show() {
    for stalled in (0..20).map(Some) {
        assert_near(Model { stalled, ..Model::browser(20.0) }.time(2), 20.0);
        assert_near(Model { stalled, ..Model::native(20.0) }.time(0), 20.0);
    }
}

#[test]
fn a_native_chain_has_the_length_asked_for_unless_it_would_take_too_long() {
    for (cost, chain) in [(3.0, 64), (300.0, 64), (2e3, 16), (100e3, 1)] {
        assert_eq!(Model::native(cost).time(0).chain, chain, "{cost} us");
    }
}
