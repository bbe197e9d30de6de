//! Kernels that merge their own splits.

use wgquant::tuning::{Config, Kernel};
use wgquant::{
    Attention, AttentionCase, AttentionDesc, Capabilities, Context, Error, Format, Paging, Tier,
    Visibility,
};

use super::{assert_close, check_on, plan, reference, run, sample};
use crate::support::{coverage, device, targets};

fn choose(device: &Capabilities, desc: &AttentionDesc, knobs: &str) -> Result<Config, Error> {
    Ok(Attention::choose(device, desc, desc.keys, &knobs.parse().unwrap())?.config)
}

/// Calls `check` with the knobs of each kernel that a device has. It gets mergers where its
/// workgroups may wait. Elsewhere those must be refused, the run says so, and `check` covers the
/// merge in a second dispatch.
fn on_each_kernel(desc: &AttentionDesc, mergers: u32, check: impl Fn(&Context, &str)) {
    let mut merged = Vec::new();
    for context in device::tiers() {
        let capabilities = context.capabilities();
        let refusal = choose(capabilities, desc, &format!("mergers={mergers}")).err();
        let refused = matches!(refusal, Some(Error::Invalid { what: "mergers", .. }));
        assert_eq!(refused, !capabilities.workgroups_wait, "{context:?}: {refusal:?}");
        let kernel = if capabilities.tier == Tier::Matrices { Kernel::Matrix } else { Kernel::Vec };
        check(context, &format!("kernel={kernel} mergers={}", if refused { 0 } else { mergers }));
        merged.extend((!refused).then_some(kernel));
    }
    for kernel in [Kernel::Vec, Kernel::Matrix] {
        let needs = "WGQUANT_TEST_SWEEPS=1, and NVIDIA's Vulkan driver or WGQUANT_TEST_MATRICES=1";
        coverage::note(&format!("merging in the {kernel} kernel"), merged.contains(&kernel), needs);
    }
}

/// Rows that do not fill their groups, and a sequence of each kind: empty, short and full.
fn ragged() -> AttentionCase {
    let mut case = sample(&AttentionDesc {
        queries: 3,
        sequences: 3,
        lengths: true,
        sinks: true,
        log_sum_exp: true,
        visibility: Visibility::Causal,
        ..AttentionDesc::new(5, 1, 96, 900, Format::Q4_0)
    });
    case.lengths = vec![0, 70, 900];
    case
}

#[test]
fn any_number_of_mergers_is_right_with_fewer_splits_or_more() {
    let case = ragged();
    for (mergers, workgroups) in [(1, 500), (3, 24), (16, 500), (256, 100)] {
        on_each_kernel(&case.desc, mergers, |context, knobs| {
            check_on(context, &case, &format!("{knobs} heads=3 q=2 workgroups={workgroups}"));
        });
    }
}

#[test]
fn windows_and_pages_are_right() {
    let plain = || AttentionDesc::new(4, 2, 64, 640, Format::Q8_0);
    let paging = Some(Paging { page_len: 16, pages: 40 });
    for desc in [
        AttentionDesc { visibility: Visibility::Window(200), ..plain() },
        AttentionDesc { paging, ..plain() },
    ] {
        let case = sample(&desc);
        on_each_kernel(&desc, 4, |context, knobs| {
            check_on(context, &case, &format!("{knobs} tile=32 workgroups=40"))
        });
    }
}

#[test]
fn a_split_that_overflows_f16_is_posted_once() {
    let mut case = sample(&AttentionDesc::new(4, 2, 64, 640, Format::Q8_0));
    // Only some of the splits hold blocks with this scale.
    for block in case.v.chunks_mut(34).step_by(300) {
        block[..2].copy_from_slice(&half::f16::from_f32(30_000.0).to_le_bytes());
    }
    on_each_kernel(&case.desc, 4, |context, knobs| {
        check_on(context, &case, &format!("{knobs} tile=32 workgroups=40"))
    });
}

#[test]
fn more_workgroups_than_run_at_once_finish_and_always_give_the_same_bits() {
    // No GPU holds 2,048 of these workgroups at once, and no software driver holds 64.
    let tiles = if device::best().capabilities().software { 64 } else { 2048 };
    let case = sample(&AttentionDesc::new(2, 1, 64, 32 * tiles, Format::Q8_0));
    let expected = reference(&case);
    on_each_kernel(&case.desc, 16, |context, knobs| {
        let knobs = format!("{knobs} tile=32 workgroups=65536");
        let first = run(context, &case, &knobs);
        assert_close(&first, &expected, 64, &knobs);
        (0..8).for_each(|_| assert_eq!(run(context, &case, &knobs).values, first.values));
    });
}

#[test]
fn each_dispatch_leaves_the_mailbox_fit_for_any_other() {
    let case = sample(&AttentionDesc::new(8, 2, 64, 1000, Format::Q8_0));
    let expected = reference(&case).values;
    on_each_kernel(&case.desc, 8, |context, knobs| {
        let plan = plan(context, &case.desc, &format!("{knobs} tile=32 workgroups=64"));
        let buffers = plan.upload(&case.data()).unwrap();
        let bound = plan.bind(&buffers).unwrap();

        let mut counts = (0..1000).step_by(37).flat_map(|keys| [999 - keys, keys]).chain([1000]);
        context.run_blocking(|pass| counts.try_for_each(|keys| bound.record(pass, keys))).unwrap();
        let found: Vec<f32> = context.download_blocking(&buffers.out).unwrap();
        assert!(wgquant::compare(&found, &expected, 64).unwrap().within(super::TOLERANCE));
    });
}

#[test]
fn defaults_have_mergers_only_where_they_can_run() {
    let desc = AttentionDesc::new(32, 8, 128, 4096, Format::Q8_0);
    let mergers =
        |device: &Capabilities, desc: &AttentionDesc| choose(device, desc, "").unwrap().mergers;
    assert!(mergers(&targets::nvidia(), &desc) > 0);
    for device in [targets::mac(), targets::windows(), targets::browser(Some(32))] {
        assert_eq!(mergers(&device, &desc), 0);
    }
    assert!(!device::portable().capabilities().workgroups_wait);

    let mut few_bindings = targets::nvidia();
    few_bindings.limits.max_storage_buffers_per_shader_stage = 8;
    assert!(mergers(&few_bindings, &desc) > 0);
    let mask = Some(wgquant::MaskDesc::default());
    let nine_bindings = AttentionDesc { mask, sinks: true, lengths: true, ..desc.clone() };
    let paging = Some(Paging { page_len: 16, pages: 256 });
    let paged_sinks = AttentionDesc { paging, sinks: true, ..desc };
    for (device, desc) in [(few_bindings, nine_bindings), (targets::nvidia(), paged_sinks)] {
        assert_eq!(mergers(&device, &desc), 0);
        assert!(choose(&device, &desc, "mergers=8").is_err());
    }
}

#[test]
fn a_printed_configuration_chooses_itself_again() {
    let desc = AttentionDesc::new(32, 8, 128, 4096, Format::Q8_0);
    for knobs in ["", "mergers=0"] {
        let config = choose(&targets::nvidia(), &desc, knobs).unwrap();
        assert_eq!(choose(&targets::nvidia(), &desc, &config.to_string()), Ok(config));
    }
}
