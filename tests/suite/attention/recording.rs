//! Recordings keep their own key counts, and write every row.

use wgquant::{
    Attention, AttentionBuffers, AttentionCase, AttentionDesc, AttentionOutput, Context, Format,
    Region, Visibility,
};

use super::{assert_close, reference, sample};
use crate::support::device;

#[track_caller]
fn assert_holds(context: &Context, out: &Region, case: &AttentionCase, keys: u32) {
    let found =
        AttentionOutput { values: context.download_blocking(out).unwrap(), ..Default::default() };
    let mut shorter = case.clone();
    (shorter.desc.lengths, shorter.lengths) = (true, vec![keys]);
    assert_close(&found, &reference(&shorter), case.desc.dv, &format!("{context:?}, {keys} keys"));
}

fn poisoned(context: &Context, like: &Region) -> Region {
    context.upload(&vec![f32::NAN; like.len() as usize / 4], 4).unwrap()
}

#[test]
fn key_counts_stay_apart_in_one_submit_and_in_encoders_submitted_in_reverse() {
    let case = sample(&AttentionDesc::new(4, 2, 64, 5000, Format::Q8_0));
    for context in device::tiers().iter().chain([device::cramped()]) {
        let plan = Attention::plan(context, &case.desc).unwrap();
        let buffers = plan.upload(&case.data()).unwrap();
        let mut encoders =
            [(); 2].map(|()| context.device().create_command_encoder(&Default::default()));
        let outputs = [(0, 5), (0, 9), (0, 0), (1, 1023), (1, 1024), (1, 5000), (1, 4097)].map(
            |(encoder, keys)| {
                let out = poisoned(context, &buffers.out);
                let bound =
                    plan.bind(&AttentionBuffers { out: out.clone(), ..buffers.clone() }).unwrap();
                bound.encode(&mut encoders[encoder], keys).unwrap();
                (out, keys)
            },
        );
        context.queue().submit(encoders.into_iter().rev().map(|encoder| encoder.finish()));
        outputs.iter().for_each(|(out, keys)| assert_holds(context, out, &case, *keys));
    }
}

#[test]
fn every_row_is_written_over_nan_in_the_output_and_the_scratch() {
    for queries in [2, 3, 5, 8] {
        let case = sample(&AttentionDesc {
            queries,
            visibility: Visibility::Causal,
            ..AttentionDesc::new(28, 4, 64, 700, Format::F16)
        });
        for context in device::tiers() {
            let plan = Attention::plan(context, &case.desc).unwrap();
            let buffers = plan.upload(&case.data()).unwrap();
            // A run on NaN leaves NaN in the plan's scratch memory and in the output.
            let v = context.upload(&vec![0xFFu8; case.v.len()], 2).unwrap();
            let poison = plan.bind(&AttentionBuffers { v, ..buffers.clone() }).unwrap();
            let bound = plan.bind(&buffers).unwrap();
            context
                .run_blocking(|pass| {
                    poison.record(pass, 700).and_then(|()| bound.record(pass, 600))
                })
                .unwrap();
            assert_holds(context, &buffers.out, &case, 600);
        }
    }
}

#[test]
fn one_plan_serves_several_threads() {
    let case = sample(&AttentionDesc::new(4, 2, 64, 900, Format::Q8_0));
    let context = device::best();
    let plan = Attention::plan(context, &case.desc).unwrap();
    std::thread::scope(|scope| {
        for keys in [300, 500, 700, 900] {
            let (plan, case) = (&plan, &case);
            scope.spawn(move || {
                let buffers = plan.upload(&case.data()).unwrap();
                let bound = plan.bind(&buffers).unwrap();
                context.run_blocking(|pass| bound.record(pass, keys)).unwrap();
                assert_holds(context, &buffers.out, case, keys);
            });
        }
    });
}
