//! The devices that tests run on. Each is opened once.

use std::env;
use std::sync::LazyLock;

use wgquant::{Context, Options, Tier, wgpu};

use super::coverage;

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
/// each other too, as the driver that has matrices allows.
fn opened() -> &'static [Context] {
    static TIERS: LazyLock<Vec<Context>> = LazyLock::new(|| {
        let demanded = env::var_os("WGQUANT_TEST_MATRICES").map(|_| Tier::Matrices);
        let options = Options { waiting: demanded.map(|_| true), ..Options::default() };
        let best = open(&Options { tier: demanded, ..options.clone() });
        let reached = best.capabilities().tier;
        assert!(demanded.is_none_or(|tier| tier == reached), "only the {reached} tier works");
        let mut tiers = vec![open(&Options::portable())];
        if reached == Tier::Matrices {
            tiers.push(open(&Options { tier: Some(Tier::Subgroups), ..options }));
        }
        tiers.push(best);
        tiers
    });
    &TIERS
}

/// The highest tier on a device with tiny limits: bindings of 64 KiB, buffers of 256 KiB and
/// 8 workgroups an axis. Small inputs reach the paths that huge ones take elsewhere.
pub fn cramped() -> &'static Context {
    static CRAMPED: LazyLock<Context> = LazyLock::new(|| {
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
    });
    &CRAMPED
}
