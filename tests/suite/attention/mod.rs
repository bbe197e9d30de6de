//! Attention on every tier, against the float64 reference.

mod cases;
mod configs;
mod extremes;
mod fused_merge;
mod hidden_keys;
mod merging;
mod pieces;
mod precision;
mod properties;
mod recording;
mod refusals;

use std::sync::Mutex;
use std::{iter, thread};

use wgquant::tuning::Knobs;
use wgquant::{
    Attention, AttentionCase, AttentionDesc, AttentionOutput, Context, PlanOptions, compare, cpu,
};

use crate::support::device;

/// The contract's bound on ordinary data, for the whole output and for each row.
const TOLERANCE: f64 = 1e-5;

/// Runs `check` on every item, on all cores: most of the time goes into compiling kernels.
fn for_each<T: Send>(items: impl IntoIterator<Item = T, IntoIter: Send>, check: impl Fn(T) + Sync) {
    let items = Mutex::new(items.into_iter());
    let next = || items.lock().unwrap().next();
    let test = thread::current().name().unwrap().to_owned();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            let worker = thread::Builder::new().name(test.clone());
            worker.spawn_scoped(scope, || iter::from_fn(next).for_each(&check)).unwrap();
        }
    });
}

fn sample(desc: &AttentionDesc) -> AttentionCase {
    AttentionCase::sample(desc, 7).unwrap()
}

fn plan(context: &Context, desc: &AttentionDesc, knobs: &str) -> Attention {
    let options = PlanOptions { knobs: knobs.parse::<Knobs>().unwrap(), min_keys: desc.keys };
    Attention::plan_with(context, desc, &options)
        .unwrap_or_else(|e| panic!("{context:?} {desc:?} {knobs}: {e}"))
}

fn run(context: &Context, case: &AttentionCase, knobs: &str) -> AttentionOutput {
    let output = plan(context, &case.desc, knobs).run_blocking(&case.data());
    output.unwrap_or_else(|error| panic!("{context:?} {:?}: {error}", case.desc))
}

fn reference(case: &AttentionCase) -> AttentionOutput {
    cpu::attention(&case.desc, &case.data()).unwrap()
}

#[track_caller]
fn assert_close(found: &AttentionOutput, expected: &AttentionOutput, dv: u32, label: &str) {
    let comparison = compare(&found.values, &expected.values, dv as usize).unwrap();
    assert!(comparison.within(TOLERANCE), "{label}: {comparison}");
    assert_eq!(found.log_sum_exp.len(), expected.log_sum_exp.len());
    for (found, expected) in found.log_sum_exp.iter().zip(&expected.log_sum_exp) {
        // An error this large in a logit would give an NMSE of `TOLERANCE`.
        let close = f64::from(found - expected).powi(2) <= TOLERANCE;
        assert!(close, "{label}: log-sum-exp {found}, not {expected}");
    }
}

#[track_caller]
fn check_on(context: &Context, case: &AttentionCase, knobs: &str) {
    let label = format!("{context:?} {:?} {knobs}", case.desc);
    assert_close(&run(context, case, knobs), &reference(case), case.desc.dv, &label);
}

#[track_caller]
fn check(case: &AttentionCase) {
    for context in device::tiers() {
        check_on(context, case, "");
    }
}
