//! Tests of the shaders that need the library's insides.

mod counts;
#[path = "../../../tests/suite/support/coverage.rs"]
mod coverage;
mod grids;
mod memory;
mod names;
mod spirv;
mod staging;
mod strays;
mod subnormals;

use crate::{Context, Options, Tier};

/// A context for `tier`, or for the highest below it that works. A software adapter's matrices count
/// only if `WGQUANT_TEST_MATRICES` is set, and then they must work.
fn open(tier: Tier) -> Context {
    let demanded = std::env::var_os("WGQUANT_TEST_MATRICES").is_some() && tier == Tier::Matrices;
    let options = Options {
        tier: Some(tier).filter(|tier| demanded || *tier < Tier::Matrices),
        waiting: demanded.then_some(true),
        ..Options::default()
    };
    let context = Context::open_blocking(&options).unwrap();
    assert!(!demanded || context.capabilities().tier == tier, "the matrices do not work");
    context
}
