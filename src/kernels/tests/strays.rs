//! No kernel reads or writes outside its bindings. Every operand here ends where its buffer does.

use super::open;
use crate::gpu::strays::watching;
use crate::ops::attention::Knobs;
use crate::{
    Attention, AttentionCase, AttentionDesc, Context, Format, MaskDesc, Paging, PlanOptions,
    Strides, Tier, Visibility, sample,
};

/// Requires that the kernels which `work` compiles stay within their bindings.
#[track_caller]
fn assert_within(context: &Context, label: &str, work: impl FnOnce(&Context)) {
    let report = context.allocate(4, 4).unwrap();
    let window = report.window(context.capabilities(), "the report", 0..4).unwrap();
    watching(window, || work(&context.detached()));
    let strays = context.download_blocking::<u32>(&report).unwrap()[0];
    let bindings = Vec::from_iter((0..32).filter(|binding| strays >> binding & 1 == 1));
    assert_eq!(bindings, [0; 0], "{label} on {context:?} strays from these bindings");
}

#[test]
fn decoding_stays_within_its_bindings() {
    let context = open(Tier::Subgroups);
    for &format in Format::ALL {
        // Rows that end at each place in a word that the format can.
        let lengths = if format.is_quantized() { [1, 4] } else { [3, 12] };
        assert_within(&context, format.name(), |context| {
            for elements in lengths.map(|blocks| blocks * format.block_len()) {
                let bytes = sample::blocks(format, 1, elements.into()).unwrap();
                context.dequantize_blocking::<f32>(format, &bytes).unwrap();
            }
        });
    }
}

#[test]
fn products_stay_within_their_bindings() {
    let context = open(Tier::Subgroups);
    for (format, columns) in [(Format::Q4_0, 96), (Format::Q4_K, 768), (Format::F16, 131)] {
        let weights = sample::blocks(format, 1, 7 * u64::from(columns)).unwrap();
        let x = sample::normal(2, 3 * columns as usize, 1.0);
        assert_within(&context, format.name(), |context| {
            context.matvec_blocking(format, &weights, 7, columns, &x).unwrap();
        });
    }
}

#[test]
fn attention_stays_within_its_bindings() {
    let (mask, paging) = (Some(MaskDesc::default()), Some(Paging { page_len: 8, pages: 13 }));
    let plain = |format| AttentionDesc::new(2, 1, 64, 101, format);
    let calls = [
        // Runs of Q5_0 may end before their last line, and more splits than tiles start past the keys.
        (AttentionDesc { mask, dk: 128, ..plain(Format::Q5_0) }, "workgroups=16"),
        (
            AttentionDesc {
                paging,
                sinks: true,
                visibility: Visibility::Causal,
                ..plain(Format::Q8_0)
            },
            "",
        ),
        (
            AttentionDesc {
                k_strides: Some(Strides::token_major(130, 101, 1)),
                ..plain(Format::F16)
            },
            "",
        ),
    ];
    let context = open(Tier::Matrices);
    for (desc, knobs) in calls {
        let case = AttentionCase::sample(&desc, 1).unwrap();
        let knobs: Knobs = knobs.parse().unwrap();
        // The default kernel, which is the matrix kernel where there is one, and the vec kernel.
        for knobs in [knobs, Knobs { ne: Some(4), ..knobs }] {
            assert_within(&context, &format!("{desc:?} {knobs}"), |context| {
                let options = PlanOptions { knobs, min_keys: desc.keys };
                let plan = Attention::plan_with(context, &desc, &options).unwrap();
                plan.run_blocking(&case.data()).unwrap();
            });
        }
    }
}

#[test]
#[should_panic(expected = "strays from these bindings")]
fn a_stray_access_is_seen() {
    assert_within(&open(Tier::Portable), "a probe with too small a result", |context| {
        let (_, probe) = &crate::gpu::probes(context.capabilities())[0];
        let result = context.allocate(4, 4).unwrap();
        let window = result.window(context.capabilities(), "the result", 0..4).unwrap();
        let kernel = context.compile(probe).unwrap();
        let dispatch = context.bind(&kernel).storage("result", &window).finish().unwrap();
        let record = |pass: &mut wgpu::ComputePass<'_>| {
            dispatch.record(pass, [], [1; 3]);
            Ok(())
        };
        context.run_blocking(record).unwrap();
    });
}
