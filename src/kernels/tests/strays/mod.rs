//! No kernel that runs without naga's checks needs them, whatever its buffers hold.
//!
//! Every operand here ends where its buffer does.

mod attention;
mod planted;
mod watched;
mod weights;

use self::watched::Watched;
use super::open;
use crate::apple::AppleSku;
use crate::{Capabilities, Context, Options, Tier};

/// The device as it is, at its highest tier.
fn native() -> Watched {
    Watched::new(&open(Tier::Matrices))
}

/// The portable tier, with bindings so small that operands are cut into pieces.
fn cramped() -> Watched {
    let limits = wgpu::Limits {
        max_storage_buffer_binding_size: 16 << 10,
        // The report takes one.
        max_storage_buffers_per_shader_stage: 9,
        ..Default::default()
    };
    let options = Options { limits: Some(limits), ..Options::portable() };
    Watched::new(&Context::open_blocking(&options).unwrap())
}

/// A device that runs a Mac's kernels. Its matrices are the device's own, if it has any.
fn mac() -> Watched {
    let mut watched = Watched::new(&open(Tier::Matrices));
    pose_as_mac(&mut watched, AppleSku::M4Max);
    watched
}

fn pose_as_mac(watched: &mut Watched, sku: AppleSku) {
    let Capabilities { software, tier, immediate_bytes, matrix_size, .. } =
        *watched.context.capabilities();
    let mac = Capabilities::mac(sku);
    watched.pose_as(Capabilities { software, tier, immediate_bytes, matrix_size, ..mac });
}

#[track_caller]
fn assert_within(watched: &Watched, label: &str, work: impl FnOnce(&Context)) {
    let (stray, context) = (watched.stray_in(work), &watched.context);
    assert_eq!(stray, None, "{label} on {context:?} under {}", context.capabilities().backend);
}

fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Any bits at all.
fn random_floats(seed: u64, len: usize) -> Vec<f32> {
    bytemuck::pod_collect_to_vec(&random_bytes(seed, 4 * len))
}

/// Numbers on both sides of `limit`, and those that wrap around when they are scaled or added to.
fn hostile(limit: u32) -> Vec<u32> {
    let powers = (16..32).map(|bit| 1 << bit);
    [u32::MAX, limit - 1, limit, 0, limit + 1, u32::MAX - limit, 1]
        .into_iter()
        .chain(powers)
        .collect()
}
