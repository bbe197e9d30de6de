//! Bad input is a typed error that leaves the cache as it was.

use wgquant::Visibility::Causal;
use wgquant::{Error, Format, KvCache, KvCacheDesc, LayerBuffers, Paging};

use super::means::{Means, assert_near, desc};
use super::rig::Rig;
use super::{paged, small};
use crate::support::device;

#[track_caller]
fn assert_says<T>(result: wgquant::Result<T>, cause: &str) {
    let message = result.err().expect("it must fail").to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_refused_step_changes_nothing() {
    let mut rig = Rig::new(device::best(), &paged(12, 12), &[Causal]);
    rig.step(&[1], 11).unwrap();
    let full = Error::CacheFull { sequence: 1, needed: 22, capacity: 12 };
    assert_eq!(rig.step(&[0, 1], 11), Err(full));
    assert_says(rig.step(&[0], 2), "step_sizes");
    assert_says(rig.step(&[0, 3], 1), "the sequence is 3");
    assert_says(rig.cache.truncate(3, 0), "the sequence is 3");
    assert_says(rig.cache.fork(0, 3), "the sequence is 3");
    assert_eq!((rig.cache.lengths(), rig.cache.free_pages()), (&[0, 11, 0][..], Some(10)));
    rig.step(&[0, 1, 2], 1).unwrap();
}

#[test]
fn bad_descriptors_name_their_cause() {
    let huge = Paging { page_len: u32::MAX, pages: u32::MAX };
    let cases = [
        (small(0), "capacity"),
        (small(u32::MAX), "capacity"),
        (KvCacheDesc { step_sizes: vec![], ..small(8) }, "step_sizes"),
        (KvCacheDesc { step_sizes: vec![1, 9], ..small(8) }, "a step's size is 9"),
        (KvCacheDesc { sequences: 0, ..small(8) }, "sequences"),
        (KvCacheDesc { sequences: 1 << 20, ..small(1 << 20) }, "rows in a layer's K"),
        (KvCacheDesc { dv: 40, ..small(8) }, "32-element block"),
        (KvCacheDesc { k_format: Format::Q4_K, ..small(8) }, "Q4_K"),
        (KvCacheDesc { paging: Some(huge), ..small(8) }, "page_len"),
    ];
    for (desc, cause) in cases {
        assert_says(KvCache::new(device::best(), &desc), cause);
    }
}

#[test]
fn a_cache_has_up_to_1024_layers() {
    let mut means = Means::new(device::best(), &desc(1, None));
    let [q, out] = [(); 2].map(|()| device::best().allocate(1024, 128).unwrap());
    let buffers = LayerBuffers::new(&q, &q, &q, out);
    means.layers.splice(..0, (2..1024).map(|_| means.cache.add_layer(&buffers).unwrap()));
    assert_says(means.cache.add_layer(&buffers), "the number of layers is 1025");
    means.step(&[0], 1, 2.0).unwrap();
    assert_near(means.step(&[0], 1, 4.0).unwrap()[0], 3.0);
}

#[test]
fn layers_must_fit_their_cache() {
    let context = device::best();
    let [mut cache, mut other] = [(); 2].map(|()| KvCache::new(context, &small(2000)).unwrap());
    let [q, k, v, out] = [512, 256, 256, 512].map(|bytes| context.allocate(bytes, 128).unwrap());
    assert_says(
        cache.add_layer(&LayerBuffers::new(&q, &k, v.slice(0..128), &out)),
        "the new V holds 128",
    );
    assert_says(cache.add_layer(&LayerBuffers::new(&q, &k, &v, &q)), "shares a buffer");
    assert_says(cache.fork(0, 0), "only a paged cache");

    let buffers = LayerBuffers::new(q, k, v, out);
    let layer = cache.add_layer(&buffers).unwrap();
    assert_says(
        context.run_blocking(|pass| other.step(pass, 1)?.append(pass, &layer)),
        "another cache",
    );
    assert_says(other.add_layer(&buffers), "empty cache");
}
