//! Seeded input to the public API, valid and not. The answer is right or a typed error, and nothing
//! outside the output is written.

mod descriptors;
mod operands;

use fastrand::Rng;
use wgquant::{Error, Result};

/// A number at which something may overflow, divide by zero or pass a limit.
fn extreme(rng: &mut Rng) -> u32 {
    let power = rng.choice([1, 2, 8, 32, 1 << 16, 1 << 27, 1 << 31, 0u32]).unwrap();
    power.wrapping_add_signed(rng.i32(-1..=1))
}

/// Mostly `usual`.
fn mostly(rng: &mut Rng, usual: u32) -> u32 {
    if rng.u32(0..12) == 0 { extreme(rng) } else { usual }
}

/// A number in `usual`, or now and then an extreme one.
fn mostly_in(rng: &mut Rng, usual: std::ops::Range<u32>) -> u32 {
    let usual = rng.u32(usual);
    mostly(rng, usual)
}

/// Runs `attempt` with each of `rounds` seeds. Some must succeed, and some must be refused, but by
/// the library's own checks and not by wgpu.
fn for_seeds(rounds: u64, mut attempt: impl FnMut(&mut Rng) -> Result<()>) {
    let mut refused = 0;
    for seed in 0..rounds {
        // Shown only if the test fails.
        println!("seed {seed}");
        match attempt(&mut Rng::with_seed(seed)) {
            Ok(()) => {}
            Err(error @ (Error::Driver(_) | Error::DeviceLost(_))) => panic!("{error}"),
            Err(_) => refused += 1,
        }
    }
    let expected = rounds / 20..rounds - rounds / 20;
    assert!(expected.contains(&refused), "{refused} of {rounds} were refused");
}
