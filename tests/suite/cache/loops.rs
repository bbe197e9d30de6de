//! Sizes at which one thread would loop more than the 65,535 times that some drivers allow.

use wgquant::{Format, KvCache, KvCacheDesc, Paging};

use super::means::{Means, assert_near, desc};
use crate::support::device;

fn assert_positions_count_up(desc: &KvCacheDesc) {
    let (context, tokens) = (device::best(), desc.step_sizes[0]);
    let mut cache = KvCache::new(context, desc).unwrap();
    context
        .run_blocking(|pass| (0..2).try_for_each(|_| cache.step(pass, tokens).map(drop)))
        .unwrap();
    let positions: Vec<u32> = context.download_blocking(&cache.positions().into()).unwrap();
    let wrong = (0..).zip(&positions).position(|(index, found)| *found != tokens + index % tokens);
    assert_eq!((wrong, positions.len() as u32), (None, desc.sequences * tokens));
}

#[test]
fn a_step_of_70_000_tokens_has_the_right_positions() {
    let desc = KvCacheDesc::new(1, 1, 32, 140_000, Format::F16);
    assert_positions_count_up(&KvCacheDesc { step_sizes: vec![70_000], ..desc });
}

#[test]
fn a_step_of_70_000_sequences_has_the_right_positions() {
    let desc = KvCacheDesc::new(1, 1, 32, 200, Format::F16);
    assert_positions_count_up(&KvCacheDesc { sequences: 70_000, step_sizes: vec![64], ..desc });
}

#[test]
fn a_page_table_of_millions_of_entries_is_forked() {
    let paging = Some(Paging { page_len: 8, pages: 8 });
    let desc = KvCacheDesc { capacity: 40_000_000, step_sizes: vec![8], paging, ..desc(2, None) };
    let mut means = Means::new(device::best(), &desc);
    means.step(&[0], 8, 1.0).unwrap();
    means.cache.fork(0, 1).unwrap();
    let _held = means.record(&[1], 8).unwrap();
    assert!(means.step(&[1], 8, 3.0).unwrap()[1].is_nan());
    means.cache.truncate(1, 8).unwrap();
    assert_near(means.step(&[1], 8, 3.0).unwrap()[1], 2.0);
}
