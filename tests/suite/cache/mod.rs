//! The KV cache on every tier, against a CPU model of its sequences.

mod callbacks;
mod creations;
mod growth;
mod leaks;
mod loops;
mod loss;
mod means;
mod mishaps;
mod paging;
mod refusals;
mod rig;

use wgquant::{Context, Error, Format, KvCacheDesc, Paging};

use crate::support::device;

/// The tiers under test, and the device whose bindings and buffers are tiny.
fn devices() -> impl Iterator<Item = &'static Context> {
    device::tiers().iter().chain([device::cramped()])
}

/// The sequence and the length that a lost step's error names.
#[track_caller]
fn lost<T: std::fmt::Debug>(result: wgquant::Result<T>) -> (u32, u32) {
    match result {
        Err(Error::StepLost { sequence, len, .. }) => (sequence, len),
        other => panic!("{other:?} is no lost step"),
    }
}

/// Rows of 34 bytes, so that neighbours share words.
fn small(capacity: u32) -> KvCacheDesc {
    KvCacheDesc::new(4, 2, 32, capacity, Format::Q8_0)
}

/// Three sequences in pages of 8.
fn paged(capacity: u32, pages: u32) -> KvCacheDesc {
    let paging = Some(Paging { page_len: 8, pages });
    KvCacheDesc { sequences: 3, step_sizes: vec![1, 11], paging, ..small(capacity) }
}
