//! Steps that are dropped, reordered or incomplete end right or in an error.

use wgquant::wgpu::CommandBuffer;
use wgquant::{Error, Format, KvCacheDesc};

use super::means::{Means, assert_near, desc, encode};
use super::{devices, lost};
use crate::support::{device, sweep};

const LAYOUTS: [Option<u32>; 2] = [None, Some(12)];

/// The ways to abandon a step. The cache hears only of the first.
const ABANDON: [fn(CommandBuffer, &mut Vec<CommandBuffer>); 2] =
    [|commands, _| drop(commands), |commands, held| held.push(commands)];

#[test]
fn truncating_undoes_a_dropped_first_step() {
    for (context, pages) in devices().flat_map(|context| LAYOUTS.map(|pages| (context, pages))) {
        for abandon in ABANDON {
            let (mut means, mut held) = (Means::new(context, &desc(2, pages)), Vec::new());
            means.step(&[0], 8, 1000.0).unwrap();
            abandon(means.record(&[1], 1).unwrap(), &mut held);
            means.cache.truncate(1, 0).unwrap();
            let out = means.step(&[1], 1, 7.0).unwrap();
            assert_eq!(out[0], 0.0);
            assert_near(out[1], 7.0);
            assert_near(means.step(&[0], 1, 1000.0).unwrap()[0], 1000.0);
            assert_eq!(means.positions()[..2], [8, 0]);
        }
    }
}

#[test]
fn a_failed_closure_cancels_its_step() {
    let mut means = Means::new(device::best(), &desc(2, None));
    means.step(&[0], 3, 2.0).unwrap();
    let failed = device::best().run_blocking(|pass| {
        means.cache.step(pass, 1)?.append(pass, &means.layers[0])?;
        Err(Error::OutOfMemory)
    });
    assert_eq!(failed, Err(Error::OutOfMemory));
    let message = means.step(&[0], 1, 6.0).unwrap_err().to_string();
    assert!(message.contains("sequence 0 was dropped"), "{message}");
    assert!(message.contains("truncate the sequence to 3 tokens"), "{message}");
    means.cache.truncate(0, 3).unwrap();
    assert_eq!(lost(means.step(&[0, 1], 1, 6.0)), (1, 0));
    assert_near(means.step(&[0], 1, 6.0).unwrap()[0], 3.0);
}

#[test]
fn truncating_undoes_a_step_in_a_submit_that_wgpu_refused() {
    let mut means = Means::new(device::best(), &desc(2, Some(12)));
    means.step(&[0], 8, 1.0).unwrap();
    means.step(&[0], 3, 12.0).unwrap();
    means.cache.fork(0, 1).unwrap();
    let refused = device::best().run_blocking(|pass| {
        let step = means.cache.step_some(pass, &[1], 1)?;
        means.layers.iter().try_for_each(|layer| step.append(pass, layer))?;
        pass.dispatch_workgroups(u32::MAX, u32::MAX, u32::MAX);
        Ok(())
    });
    assert!(matches!(refused, Err(Error::Driver(_))), "{refused:?}");
    means.cache.truncate(1, 11).unwrap();
    assert_eq!(means.cache.free_pages(), Some(10));
    assert_near(means.step(&[1], 1, 4.0).unwrap()[1], 4.0);
}

#[test]
fn truncating_undoes_a_refused_submit_after_later_steps() {
    for len in [3, 8] {
        let mut means = Means::new(device::best(), &desc(3, Some(12)));
        means.step(&[0], 8, 1000.0).unwrap();
        means.step(&[2], len, 4.0).unwrap();
        means.cache.fork(2, 1).unwrap();
        let refused = means.record(&[1], 1).unwrap();
        means.submit_in_vain(refused);
        for _ in 0..2 {
            assert!(means.step(&[1], 1, 4.0).unwrap()[1].is_nan());
        }
        means.cache.truncate(1, len).unwrap();
        assert_eq!(means.cache.free_pages(), Some(10));
        assert_near(means.step(&[1], 1, 4.0).unwrap()[1], 4.0);
        assert_near(means.step(&[0], 1, 1000.0).unwrap()[0], 1000.0);
    }
}

#[test]
fn the_tokens_of_a_refused_submit_give_nan_for_as_long_as_one_is_kept() {
    for pages in LAYOUTS {
        let mut means = Means::new(device::best(), &desc(1, pages));
        means.step(&[0], 8, 1000.0).unwrap();
        means.cache.truncate(0, 0).unwrap();
        let refused = means.record(&[0], 3).unwrap();
        means.submit_in_vain(refused);
        for len in [3, 3, 2, 1] {
            means.cache.truncate(0, len).unwrap();
            assert!(means.step(&[0], 1, 1.0).unwrap()[0].is_nan(), "{len} tokens");
        }
        means.cache.truncate(0, 0).unwrap();
        assert_near(means.step(&[0], 1, 1.0).unwrap()[0], 1.0);
    }
}

#[test]
fn a_refused_sequence_gives_nan_though_all_its_slots_are_taken() {
    for sequences in [1, 2] {
        let mut means = Means::new(device::best(), &desc(sequences, None));
        let late = means.record(&[0], 3).unwrap();
        means.cache.truncate(0, 0).unwrap();
        means.step(&[0], 8, 1000.0).unwrap();
        assert!(means.submit([late], 3, 1.0)[0].is_nan());
        assert_near(means.step(&[0], 1, 1000.0).unwrap()[0], 1000.0);
    }
}

#[test]
fn going_on_from_a_dropped_step_harms_no_other_sequence() {
    for (forks, abandon) in
        [false, true].into_iter().flat_map(|forks| ABANDON.map(|way| (forks, way)))
    {
        let (mut means, mut held) = (Means::new(device::best(), &desc(2, Some(12))), Vec::new());
        means.step(&[0], 8, 1000.0).unwrap();
        if forks {
            means.cache.fork(0, 1).unwrap();
        }
        abandon(means.record(&[1], 1).unwrap(), &mut held);
        match means.step(&[1], 1, 1.0) {
            Ok(out) => assert!(out[1].is_nan() && !held.is_empty(), "{out:?}"),
            error => assert_eq!(lost(error), (1, 8 * u32::from(forks))),
        }
        assert_near(means.step(&[0], 1, 1000.0).unwrap()[0], 1000.0);
    }
}

#[test]
fn a_new_text_never_sees_the_old_one() {
    for (pages, abandon) in LAYOUTS.into_iter().flat_map(|pages| ABANDON.map(|way| (pages, way))) {
        let (mut means, mut held) = (Means::new(device::best(), &desc(1, pages)), Vec::new());
        means.step(&[0], 8, 1000.0).unwrap();
        means.cache.truncate(0, 0).unwrap();
        abandon(means.record(&[0], 8).unwrap(), &mut held);
        match means.step(&[0], 1, 1.0) {
            Ok(out) => assert!(out[0].is_nan() && !held.is_empty(), "{out:?}"),
            error => assert_eq!(lost(error), (0, 0)),
        }
        means.cache.truncate(0, 0).unwrap();
        assert_near(means.step(&[0], 1, 1.0).unwrap()[0], 1.0);
    }
}

#[test]
fn a_step_without_its_predecessor_gives_nan_in_every_format() {
    let context = device::best();
    for &format in sweep(4, Format::CACHE) {
        let desc = KvCacheDesc {
            k_format: format,
            v_format: Some(format),
            step_sizes: vec![3],
            capacity: 8,
            ..desc(1, None)
        };
        let mut means = Means::new(context, &desc);
        let _held = means.record(&[0], 3).unwrap();
        let out = means.step(&[0], 3, 1.0).unwrap();
        assert!(out[0].is_nan(), "{format} gave {out:?}");
    }
}

#[test]
fn a_refusal_survives_the_merging_of_splits() {
    for context in device::tiers() {
        let desc = KvCacheDesc { capacity: 1000, step_sizes: vec![8], ..desc(1, None) };
        let mut means = Means::new(context, &desc);
        let steps = Vec::from_iter((0..120).map(|_| means.record(&[0], 8).unwrap()));
        assert_near(means.submit(steps, 8, 2.0)[0], 2.0);
        let _held = means.record(&[0], 8).unwrap();
        assert!(means.step(&[0], 8, 2.0).unwrap()[0].is_nan());
    }
}

#[test]
fn truncating_undoes_the_copy_of_a_shared_page() {
    for abandon in ABANDON {
        let (mut means, mut held) = (Means::new(device::best(), &desc(3, Some(12))), Vec::new());
        means.step(&[0], 8, 1.0).unwrap();
        means.step(&[0], 3, 12.0).unwrap();
        means.cache.fork(0, 1).unwrap();
        means.cache.truncate(1, 9).unwrap();
        // The first step copies the page, and the second would write over what was copied.
        abandon(means.record(&[0], 1).unwrap(), &mut held);
        abandon(means.record(&[1], 8).unwrap(), &mut held);
        means.step(&[2], 8, 1000.0).unwrap();
        for (sequence, len) in [(0, 11), (1, 9), (2, 0)] {
            means.cache.truncate(sequence, len).unwrap();
        }
        assert_eq!(means.cache.free_pages(), Some(10));
        let out = means.step(&[0, 1], 1, 4.0).unwrap();
        assert_near(out[0], 4.0);
        assert_near(out[1], 2.4);
    }
}

#[test]
fn a_full_pool_gives_up_the_page_that_was_never_copied() {
    let mut means = Means::new(device::best(), &desc(2, Some(3)));
    means.step(&[0], 8, 1.0).unwrap();
    means.step(&[0], 3, 12.0).unwrap();
    means.cache.fork(0, 1).unwrap();
    drop(means.record(&[1], 1).unwrap());
    means.cache.truncate(0, 8).unwrap();
    assert_near(means.step(&[0], 8, 999.0).unwrap()[0], 500.0);
    means.cache.truncate(1, 11).unwrap();
    assert_eq!(lost(means.step(&[1], 1, 10.0)), (1, 8));
    means.cache.truncate(1, 8).unwrap();
    assert_near(means.step(&[1], 1, 10.0).unwrap()[1], 2.0);
}

#[test]
fn steps_out_of_order_give_nan_and_then_an_error() {
    for (sequences, pages) in [1, 2].into_iter().flat_map(|n| LAYOUTS.map(|pages| (n, pages))) {
        let mut means = Means::new(device::best(), &desc(sequences, pages));
        means.step(&[0], 3, 2.0).unwrap();
        let [first, second] = [8, 1].map(|tokens| means.record(&[0], tokens).unwrap());
        assert!(means.submit([second], 1, 9.0)[0].is_nan());
        assert!(means.submit([first], 8, 9.0)[0].is_nan());
        assert_eq!(lost(means.step(&[0], 1, 6.0)), (0, 3));
        means.cache.truncate(0, 3).unwrap();
        assert_near(means.step(&[0], 1, 6.0).unwrap()[0], 3.0);
    }
}

#[test]
fn a_leaked_step_ends_in_an_error() {
    let mut means = Means::new(device::best(), &desc(1, None));
    std::mem::forget(means.record(&[0], 1).unwrap());
    assert!(means.step(&[0], 1, 1.0).unwrap()[0].is_nan());
    assert_eq!(lost(means.step(&[0], 1, 1.0)), (0, 0));
}

#[test]
fn a_step_needs_every_layer_that_lived_when_it_began() {
    let mut means = Means::new(device::best(), &desc(1, None));
    means.step(&[0], 3, 2.0).unwrap();
    let partial = means.record_layers(&[0], 1, 1).unwrap();
    means.submit([partial], 1, 1000.0);
    assert_eq!(lost(means.step(&[0], 1, 6.0)), (0, 3));
    means.cache.truncate(0, 3).unwrap();

    means.layers.pop();
    means.step(&[0], 1, 6.0).unwrap();
    assert_near(means.step(&[0], 1, 8.0).unwrap()[0], 4.0);
}

#[test]
fn attending_before_appending_is_refused() {
    let mut means = Means::new(device::best(), &desc(1, None));
    let (commands, ()) = encode(device::best(), |pass| {
        let step = means.cache.step(pass, 1)?;
        for layer in &means.layers {
            let message = step.attend(pass, layer).unwrap_err().to_string();
            assert!(message.contains("append comes before attend"), "{message}");
            step.append(pass, layer)?;
        }
        step.attend(pass, &means.layers[0])
    })
    .unwrap();
    assert_near(means.submit([commands], 1, 5.0)[0], 5.0);
}

/// A step of sequence 1 in five command buffers: its start, and each layer's append and attend.
fn in_parts(means: &mut Means<'_>) -> [Option<CommandBuffer>; 5] {
    let Means { context, cache, layers, .. } = means;
    let (start, step) = encode(context, |pass| cache.step_some(pass, &[1], 1)).unwrap();
    let [a, b, c, d] = [0, 1, 2, 3].map(|part| {
        let layer = &layers[part / 2];
        let record = if part % 2 == 0 { wgquant::Step::append } else { wgquant::Step::attend };
        encode(context, |pass| record(&step, pass, layer)).unwrap().0
    });
    [start, a, b, c, d].map(Some)
}

#[test]
fn a_step_in_several_encoders_needs_its_start_and_its_appends_in_order() {
    let orders: [(&[usize], bool); 9] = [
        (&[0, 1, 2, 3, 4], true),
        (&[0, 3, 1, 2, 4], true),
        (&[0, 3, 4, 1, 2], true),
        (&[0, 1, 3], true),
        (&[1, 2, 3, 4], false),
        (&[0], false),
        (&[0, 1, 2, 4], false),
        (&[0, 2, 1, 3, 4], false),
        (&[1, 0, 2, 3, 4], false),
    ];
    for (pages, (order, is_whole)) in LAYOUTS.into_iter().flat_map(|p| orders.map(|o| (p, o))) {
        let mut means = Means::new(device::best(), &desc(2, pages));
        means.step(&[1], 3, 2.0).unwrap();
        means.step(&[0], 3, 1000.0).unwrap();
        let mut parts = in_parts(&mut means);
        means.submit(order.iter().map(|part| parts[*part].take().unwrap()), 1, 6.0);
        drop(parts);
        if !is_whole {
            assert_eq!(lost(means.step(&[1], 1, 8.0)), (1, 3), "{order:?}");
            means.cache.truncate(1, 3).unwrap();
            means.step(&[1], 1, 6.0).unwrap();
        }
        assert_near(means.step(&[1], 1, 8.0).unwrap()[1], 4.0);
        assert_near(means.step(&[0], 1, 1000.0).unwrap()[0], 1000.0);
    }
}

#[test]
fn attention_without_its_start_or_its_append_gives_nan() {
    let orders: [&[usize]; 5] = [&[2], &[1, 2], &[0, 2], &[0, 2, 1], &[0, 1, 4]];
    for (pages, order) in LAYOUTS.into_iter().flat_map(|p| orders.map(|o| (p, o))) {
        let mut means = Means::new(device::best(), &desc(2, pages));
        means.step(&[1], 8, 1000.0).unwrap();
        means.cache.truncate(1, 0).unwrap();
        let mut parts = in_parts(&mut means);
        let out = means.submit(order.iter().map(|part| parts[*part].take().unwrap()), 1, 6.0);
        assert!(out[1].is_nan(), "{order:?} gave {out:?}");
    }
}

#[test]
fn attention_after_the_next_step_gives_nan() {
    let mut means = Means::new(device::best(), &desc(2, Some(12)));
    means.step(&[0], 8, 1000.0).unwrap();
    let [start, append, attend, second, _] = in_parts(&mut means);
    means.submit([start, append, second].into_iter().flatten(), 1, 6.0);
    means.cache.fork(0, 1).unwrap();
    means.step(&[1], 1, 1000.0).unwrap();
    assert!(means.submit(attend, 1, 6.0)[1].is_nan());
}

#[test]
fn steps_after_a_missing_append_give_nan() {
    for (pages, joins) in LAYOUTS.into_iter().flat_map(|pages| [(pages, false), (pages, true)]) {
        let mut means = Means::new(device::best(), &desc(2, pages));
        means.step(&[1], 8, 1000.0).unwrap();
        means.cache.truncate(1, 0).unwrap();
        let [start, append, _, _held, _] = in_parts(&mut means);
        let between = joins.then(|| means.record(&[0], 1).unwrap());
        let next = means.record(&[1], 1).unwrap();
        let out = means.submit([start, append, between, Some(next)].into_iter().flatten(), 1, 6.0);
        assert!(out[1].is_nan(), "{out:?}");
        assert_eq!(lost(means.step(&[1], 1, 6.0)), (1, 0));
        assert_near(means.step(&[0], 1, 6.0).unwrap()[0], 6.0);
    }
}

#[test]
fn a_step_whose_start_was_dropped_takes_no_layer() {
    let mut means = Means::new(device::best(), &desc(1, None));
    let (start, step) = encode(device::best(), |pass| means.cache.step(pass, 1)).unwrap();
    drop(start);
    assert_eq!(lost(encode(device::best(), |pass| step.append(pass, &means.layers[0]))), (0, 0));
}
