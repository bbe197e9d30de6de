//! Operands larger than one binding or one buffer, and at awkward offsets.

use wgquant::{
    AttentionBuffers, AttentionDesc, AttentionOutput, Format, MaskDesc, Paging, Region, Strides,
    Visibility,
};

use super::{assert_close, check_on, plan, reference, sample};
use crate::support::device;

#[test]
fn a_cache_past_the_default_binding_size() {
    let case = sample(&AttentionDesc::new(8, 8, 128, 65_537, Format::F16));
    assert!(case.k.len() > 128 << 20);
    check_on(device::portable(), &case, "");
}

#[test]
fn caches_are_cut_along_keys_heads_and_sequences() {
    let desc = AttentionDesc {
        sequences: 2,
        queries: 2,
        sinks: true,
        log_sum_exp: true,
        visibility: Visibility::Causal,
        ..AttentionDesc::new(6, 3, 96, 1500, Format::Q8_0)
    };
    let token_major = Some(Strides::token_major(102, 1500, 3));
    for desc in [
        AttentionDesc { keys: 300, ..desc.clone() },
        AttentionDesc { k_strides: token_major, v_strides: token_major, ..desc.clone() },
        AttentionDesc { k_strides: token_major, v_format: Some(Format::F16), ..desc.clone() },
        AttentionDesc { v_format: None, dv: 64, ..desc.clone() },
        AttentionDesc { paging: Some(Paging { page_len: 16, pages: 200 }), ..desc.clone() },
        desc,
    ] {
        check_on(device::cramped(), &sample(&desc), "");
    }
}

#[test]
fn queries_masks_and_outputs_are_cut_too() {
    let mask = Some(MaskDesc { heads: 2, ..MaskDesc::default() });
    let desc = AttentionDesc {
        queries: 300,
        mask,
        max_bias: 8.0,
        sinks: true,
        ..AttentionDesc::new(6, 2, 64, 257, Format::Q4_0)
    };
    let mut case = sample(&desc);
    case.mask = wgquant::sample::normal(3, case.mask.len(), 3.0)
        .into_iter()
        .map(wgquant::half::f16::from_f32)
        .collect();
    check_on(device::cramped(), &case, "");
}

#[test]
fn operands_at_32_byte_offsets_of_one_buffer_and_nothing_else_written() {
    let case =
        sample(&AttentionDesc { queries: 3, ..AttentionDesc::new(4, 2, 32, 1031, Format::Q4_0) });
    let mut file = vec![0xFF; 32];
    let ranges = [bytemuck::cast_slice(&case.q), &case.k[..], &case.v[..]].map(|bytes: &[u8]| {
        let start = file.len() as u64;
        file.extend(bytes);
        file.resize(file.len().next_multiple_of(64) + 32, 0xFF);
        start..start + bytes.len() as u64
    });
    for context in device::tiers() {
        let inputs = context.upload(&file, 1).unwrap();
        let [q, k, v] = ranges.clone().map(|range| inputs.slice(range));
        let len = 3 * 4 * 32;
        let around: Region = context.upload(&vec![f32::NAN; 8 + len + 64], 4).unwrap();
        let buffers = AttentionBuffers::new(q, k, v, around.slice(32..around.len()));
        let bound = plan(context, &case.desc, "").bind(&buffers).unwrap();
        context.run_blocking(|pass| bound.record(pass, 1031)).unwrap();

        let all = context.download_blocking::<f32>(&around).unwrap();
        assert!(all[..8].iter().chain(&all[8 + len..]).all(|value| value.is_nan()));
        let found = AttentionOutput { values: all[8..8 + len].to_vec(), ..Default::default() };
        assert_close(&found, &reference(&case), 32, &format!("{context:?}"));
    }
}
