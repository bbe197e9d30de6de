//! The devices that tests run on. Each is opened once.

use std::sync::LazyLock;

use wgquant::{Context, Options, Tier, wgpu};

/// A context with `options`. There being no adapter fails the test.
pub fn open(options: &Options) -> Context {
    Context::open_blocking(options).unwrap_or_else(|error| panic!("{error}"))
}

/// No optional features, and WebGPU's default limits.
pub fn portable() -> &'static Context {
    &tiers()[0]
}

/// The highest tier under test.
pub fn best() -> &'static Context {
    tiers().last().expect("the portable tier is always there")
}

/// A context for each tier that the adapter has. A software adapter's matrices are among them
/// only if `WGQUANT_TEST_MATRICES` is set, and then they must work. Its workgroups then wait for
/// each other too, as the driver that has matrices allows.
pub fn tiers() -> &'static [Context] {
    static TIERS: LazyLock<Vec<Context>> = LazyLock::new(|| {
        let demanded = std::env::var_os("WGQUANT_TEST_MATRICES").map(|_| Tier::Matrices);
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
