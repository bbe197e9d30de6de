//! Sequences that share pages.

use wgquant::Visibility::Causal;
use wgquant::{Context, Error, Format, KvCacheDesc};

use super::rig::Rig;
use super::{devices, lost, paged};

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
fn random_steps_forks_truncations_and_lost_steps_match_the_reference() {
    // Where bindings are tiny, a head of V takes two, and pages move between them.
    let desc = KvCacheDesc { v_format: Some(Format::F32), sinks: true, ..paged(2000, 700) };
    for context in devices() {
        wander(context, &desc, 123);
    }
}

#[test]
fn random_steps_truncations_and_lost_steps_match_the_reference_without_pages() {
    for context in devices() {
        wander(context, &KvCacheDesc { paging: None, ..paged(600, 0) }, 10);
    }
}

/// Takes `first` long steps, and then random ones with random events between them.
fn wander(context: &Context, desc: &KvCacheDesc, first: u32) {
    let mut rig = Rig::new(context, desc, &[Causal]);
    rig.steps(&[0, 1, 2], 11, first).unwrap();
    let mut rng = fastrand::Rng::with_seed(3);
    let mut held = Vec::new();
    let choose = |rng: &mut fastrand::Rng| {
        (Vec::from_iter((0..3).filter(|_| rng.bool())), if rng.bool() { 1 } else { 11 })
    };
    for _ in 0..60 {
        let sequence = rng.u32(..3);
        let len = rig.cache.lengths()[sequence as usize];
        match rng.u32(..3) {
            0 if desc.paging.is_some() => rig.fork(sequence, rng.u32(..3)),
            1 => rig.truncate(sequence, len.saturating_sub(rng.u32(..20))),
            _ => {}
        }
        if rng.bool() {
            let before = (rig.cache.lengths().to_vec(), rig.cache.free_pages());
            let ((sequences, tokens), mishap) = (choose(&mut rng), rng.u32(..4));
            let stray = rig.stray(&sequences, tokens, usize::from(mishap != 0));
            match mishap {
                0 => _ = context.queue().submit([stray]),
                1 => drop(stray),
                _ => held.push(stray),
            }
            for &sequence in &sequences {
                let len = before.0[sequence as usize];
                if mishap < 2 && rng.bool() {
                    assert_eq!(lost(rig.step(&[sequence], 1)), (sequence, len));
                }
                rig.cache.truncate(sequence, len).unwrap();
            }
            assert_eq!((rig.cache.lengths().to_vec(), rig.cache.free_pages()), before);
        }
        let (sequences, tokens) = choose(&mut rng);
        rig.step(&sequences, tokens).unwrap();
        // An abandoned step is dropped late, or submitted after all.
        match rng.u32(..4) {
            0 => drop(held.pop()),
            1 => _ = context.queue().submit(held.pop()),
            _ => {}
        }
    }
}
