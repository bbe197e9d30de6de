//! Sequences that share pages.

use wgquant::Visibility::Causal;
use wgquant::{Error, Format, KvCacheDesc};

use super::rig::Rig;
use super::{devices, paged};

#[test]
fn a_shared_page_is_copied_before_either_sequence_writes_to_it() {
    for context in devices() {
        let mut rig = Rig::new(context, &paged(64, 12), &[Causal, Causal]);
        rig.step(&[0], 11).unwrap();
        rig.fork(0, 1);
        rig.fork(1, 2);
        assert_eq!(rig.cache.free_pages(), Some(10));
        rig.step(&[0, 1, 2], 1).unwrap();
        assert_eq!(rig.cache.free_pages(), Some(8), "the last holder keeps the page");

        rig.truncate(1, 3);
        rig.step(&[1], 11).unwrap();
        rig.step(&[0, 1, 2], 1).unwrap();
        (0..3).for_each(|sequence| rig.truncate(sequence, 0));
        assert_eq!(rig.cache.free_pages(), Some(12));
    }
}

#[test]
fn a_step_without_enough_pages_changes_nothing() {
    for context in devices() {
        let mut rig = Rig::new(context, &paged(64, 3), &[Causal]);
        rig.step(&[0], 11).unwrap();
        rig.fork(0, 1);
        rig.fork(0, 2);
        assert_eq!(rig.step(&[0, 1, 2], 1), Err(Error::OutOfPages { needed: 2, free: 1 }));
        assert_eq!((rig.cache.lengths(), rig.cache.free_pages()), (&[11; 3][..], Some(1)));
        rig.truncate(2, 8);
        rig.step(&[0, 1], 1).unwrap();
    }
}

#[test]
fn random_steps_forks_and_truncations_match_the_reference() {
    // Where bindings are tiny, a head of V takes two, and pages move between them.
    let desc = KvCacheDesc { v_format: Some(Format::F32), sinks: true, ..paged(2000, 700) };
    for context in devices() {
        let mut rig = Rig::new(context, &desc, &[Causal]);
        rig.steps(&[0, 1, 2], 11, 123).unwrap();
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..60 {
            let sequence = rng.u32(..3);
            match rng.u32(..3) {
                0 => rig.fork(sequence, rng.u32(..3)),
                1 => rig.truncate(sequence, rig.cache.lengths()[sequence as usize] - rng.u32(..20)),
                _ => {}
            }
            let sequences: Vec<_> = (0..3).filter(|_| rng.bool()).collect();
            rig.step(&sequences, if rng.bool() { 1 } else { 11 }).unwrap();
        }
    }
}
