//! Results over segments of a cache merge into the result over all of it.

use wgquant::half::f16;
use wgquant::{AttentionCase, AttentionDesc, AttentionOutput, Format, MaskDesc, cpu};

use super::{assert_close, reference, run, sample};
use crate::support::device;

/// `whole` without its sinks, seeing only `keys`.
fn segment(whole: &AttentionCase, keys: std::ops::Range<usize>) -> AttentionCase {
    let mut part = whole.clone();
    (part.desc.sinks, part.sinks) = (false, Vec::new());
    for row in part.mask.chunks_mut(whole.desc.keys as usize) {
        row[..keys.start].fill(f16::NEG_INFINITY);
        row[keys.end..].fill(f16::NEG_INFINITY);
    }
    part
}

fn whole(queries: u32) -> AttentionCase {
    let desc = AttentionDesc::new(6, 2, 64, 400, Format::Q8_0);
    sample(&AttentionDesc {
        queries,
        sinks: true,
        log_sum_exp: true,
        mask: Some(MaskDesc::default()),
        ..desc
    })
}

#[test]
fn segments_merge_with_empty_ones_among_them_and_the_sink_once() {
    let whole = whole(3);
    for context in device::all_tiers() {
        let [a, b, c, d] =
            [0..0, 0..0, 0..131, 131..400].map(|keys| run(context, &segment(&whole, keys), ""));
        let empty = context.merge_blocking(&a, &b, &[]).unwrap();
        assert_eq!(empty, a);
        let some = context.merge_blocking(&empty, &c, &[]).unwrap();
        let all = context.merge_blocking(&d, &some, &whole.sinks).unwrap();
        assert_close(&all, &reference(&whole), 64, &format!("{context:?}"));
        assert_close(
            &cpu::merge(&d, &some, &whole.sinks).unwrap(),
            &reference(&whole),
            64,
            "the reference",
        );
    }
}

#[test]
fn minus_infinity_marks_an_empty_segment_whatever_its_values() {
    let full = AttentionOutput { values: vec![1.0, 2.0, 3.0, 4.0], log_sum_exp: vec![0.5] };
    let empty = AttentionOutput { values: vec![f32::NAN; 4], log_sum_exp: vec![f32::NEG_INFINITY] };
    assert_eq!(cpu::merge(&empty, &full, &[]).unwrap(), full);
    assert_close(&device::best().merge_blocking(&empty, &full, &[]).unwrap(), &full, 4, "merged");
}

#[test]
fn a_merge_may_exceed_a_binding_and_a_buffer() {
    let whole = whole(200);
    let [a, b] = [0..77, 77..400].map(|keys| reference(&segment(&whole, keys)));
    let merged = device::cramped().merge_blocking(&a, &b, &whole.sinks).unwrap();
    assert_close(&merged, &reference(&whole), 64, "merged");
}
