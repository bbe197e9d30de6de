//! The devices that tests run on. Tests share them, and so their compiled kernels.

use std::sync::{Mutex, OnceLock};
use std::{env, thread};

use wgquant::{Context, Options, Tier, wgpu};

use super::coverage;

/// The devices that one thread uses. Each is opened when it is first needed.
struct Devices {
    tiers: OnceLock<Vec<Context>>,
    cramped: OnceLock<Context>,
}

/// A real GPU needs only the first set. A software driver compiles one kernel at a time on each
/// device, so it gets a set for each core, and those share kernels through the driver's disk cache.
static SETS: [Devices; MOST_SETS] =
    [const { Devices { tiers: OnceLock::new(), cramped: OnceLock::new() } }; MOST_SETS];
/// How many threads use each set.
static USERS: Mutex<[u32; MOST_SETS]> = Mutex::new([0; MOST_SETS]);
const MOST_SETS: usize = 4;

/// A thread's use of the set with this index.
struct Lease(usize);

impl Lease {
    fn of_least_used() -> Self {
        let software = SETS[0].tiers.get_or_init(open_tiers)[0].capabilities().software;
        let sets = if software { thread::available_parallelism().unwrap().get() } else { 1 };
        let mut users = USERS.lock().unwrap();
        let index = (0..sets.min(MOST_SETS)).min_by_key(|&index| users[index]).unwrap();
        users[index] += 1;
        Self(index)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        USERS.lock().unwrap()[self.0] -= 1;
    }
}

fn devices() -> &'static Devices {
    thread_local!(static LEASE: Lease = Lease::of_least_used());
    &SETS[LEASE.with(|lease| lease.0)]
}

fn opened() -> &'static [Context] {
    devices().tiers.get_or_init(open_tiers)
}

/// A context with `options`. There being no adapter fails the test.
pub fn open(options: &Options) -> Context {
    Context::open_blocking(options).unwrap_or_else(|error| panic!("{error}"))
}

/// No optional features, and WebGPU's default limits.
pub fn portable() -> &'static Context {
    &opened()[0]
}

/// The highest tier under test.
pub fn best() -> &'static Context {
    opened().last().expect("the portable tier is always there")
}

/// [`all_tiers`] where sweeps are whole, and otherwise the highest: each tier has kernels of its own.
pub fn tiers() -> &'static [Context] {
    tiers_from(if coverage::sweeps_are_whole() { lowest_tier() } else { tier_of(best()) })
}

/// A context for each tier that the adapter has, from `WGQUANT_TEST_LOWEST_TIER` up if that is set.
/// Each operation has a test that uses these, so that every run reaches every tier.
pub fn all_tiers() -> &'static [Context] {
    tiers_from(lowest_tier())
}

/// The portable tier, unless `WGQUANT_TEST_LOWEST_TIER` leaves it out, and the highest.
pub fn ends() -> impl Iterator<Item = &'static Context> {
    let with_portable = lowest_tier() == Tier::Portable;
    note_tier(Tier::Portable, with_portable);
    with_portable.then(portable).into_iter().chain([best()])
}

fn tier_of(context: &Context) -> Tier {
    context.capabilities().tier
}

fn lowest_tier() -> Tier {
    env::var("WGQUANT_TEST_LOWEST_TIER").map_or(Tier::Portable, |name| name.parse().unwrap())
}

fn tiers_from(lowest: Tier) -> &'static [Context] {
    let first = opened().iter().position(|context| tier_of(context) >= lowest);
    let tiers = &opened()[first.unwrap_or_else(|| panic!("the {lowest} tier does not work"))..];
    for tier in Tier::ALL {
        note_tier(tier, tiers.iter().any(|context| tier_of(context) == tier));
    }
    tiers
}

fn note_tier(tier: Tier, ran: bool) {
    let needs = match tier {
        _ if tier < lowest_tier() => "a lower WGQUANT_TEST_LOWEST_TIER",
        _ if tier < tier_of(best()) => "WGQUANT_TEST_SWEEPS=1",
        Tier::Matrices => "a GPU that has it, or WGQUANT_TEST_MATRICES=1 and a recent lavapipe",
        _ => "an adapter that has it",
    };
    coverage::note(&format!("the {tier} tier"), ran, needs);
}

/// Each tier that the adapter has, lowest first. A software adapter's matrices are among them
/// only if `WGQUANT_TEST_MATRICES` is set, and then they must work. Its workgroups then wait for
/// each other too, as the driver that has matrices allows. With `WGQUANT_TEST_SKU`, each runs that Mac's kernels.
fn open_tiers() -> Vec<Context> {
    let demanded = env::var_os("WGQUANT_TEST_MATRICES").map(|_| Tier::Matrices);
    let sku = env::var("WGQUANT_TEST_SKU").ok().map(|name| name.parse().unwrap());
    let options = Options { waiting: demanded.map(|_| true), sku, ..Options::default() };
    let best = open(&Options { tier: demanded, ..options.clone() });
    let reached = best.capabilities().tier;
    assert!(demanded.is_none_or(|tier| tier == reached), "only the {reached} tier works");
    let mut tiers = vec![open(&Options { sku, ..Options::portable() })];
    if reached == Tier::Matrices {
        tiers.push(open(&Options { tier: Some(Tier::Subgroups), ..options }));
    }
    tiers.push(best);
    tiers
}

/// The highest tier on a device with tiny limits: bindings of 64 KiB, buffers of 256 KiB and
/// 8 workgroups an axis. Small inputs reach the paths that huge ones take elsewhere.
pub fn cramped() -> &'static Context {
    devices().cramped.get_or_init(|| {
        let limits = wgpu::Limits {
            max_storage_buffer_binding_size: 64 << 10,
            max_buffer_size: 256 << 10,
            max_compute_workgroups_per_dimension: 8,
            ..Default::default()
        };
        open(&Options {
            tier: Some(best().capabilities().tier),
            limits: Some(limits),
            ..Options::default()
        })
    })
}
