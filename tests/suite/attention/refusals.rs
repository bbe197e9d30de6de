//! Bad input is an error that names its cause.

use wgquant::{
    Attention, AttentionBuffers, AttentionData, AttentionDesc, Error, Format, MaskDesc, Paging,
    Region, Strides, Visibility, cpu,
};

use super::{plan, sample};
use crate::support::device;

fn good() -> AttentionDesc {
    AttentionDesc::new(4, 2, 64, 100, Format::Q4_0)
}

#[track_caller]
fn assert_says<T>(result: Result<T, Error>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

#[test]
fn bad_descriptors() {
    let strides = |row| Some(Strides { row, head: 0, sequence: 0 });
    for (desc, words) in [
        (AttentionDesc { kv_heads: 3, ..good() }, "heads is 4, which is not a multiple of 3"),
        (AttentionDesc { kv_heads: 0, ..good() }, "kv_heads is 0"),
        (AttentionDesc { dk: 80, ..good() }, "dk 80 is not a multiple of Q4_0's 32-element block"),
        (AttentionDesc { dv: 608, ..good() }, "dv is 608, but must be from 8 to 576"),
        (AttentionDesc { k_format: Format::Q4_K, ..good() }, "does not take Q4_K"),
        (AttentionDesc { v_format: None, dv: 96, ..good() }, "a view of K"),
        (AttentionDesc { max_bias: 8.0, ..good() }, "ALiBi needs a mask"),
        (AttentionDesc { scale: Some(f32::NAN), ..good() }, "scale is NaN"),
        (AttentionDesc { visibility: Visibility::Window(0), ..good() }, "the window is 0"),
        (
            AttentionDesc { mask: Some(MaskDesc { heads: 0, ..Default::default() }), ..good() },
            "not a multiple of 0",
        ),
        (
            AttentionDesc { paging: Some(Paging { page_len: 12, pages: 1 }), ..good() },
            "page_len is 12",
        ),
        (AttentionDesc { k_strides: strides(37), ..good() }, "strided by 37 bytes"),
        (AttentionDesc { k_strides: strides(u64::MAX - 1), ..good() }, "2^48 bytes at most"),
    ] {
        assert_says(Attention::plan(device::best(), &desc), words);
        assert_says(cpu::attention(&desc, &AttentionData::default()), words);
    }
}

#[test]
fn bad_buffers() {
    let case = sample(&good());
    let plan = plan(device::best(), &case.desc, "");
    let good = plan.upload(&case.data()).unwrap();
    let big = device::best().allocate(1 << 16, 4).unwrap();
    let cut_mid_row = Region::from_iter([good.k.slice(0..50), big.clone()]);
    for (buffers, words) in [
        (
            AttentionBuffers { k: good.k.slice(0..7199), ..good.clone() },
            "K holds 7199 bytes, but 7200 are needed",
        ),
        (AttentionBuffers { v: Region::default(), ..good.clone() }, "V holds 0 bytes"),
        (
            AttentionBuffers { out: good.k.clone(), ..good.clone() },
            "the output shares a buffer with K",
        ),
        (AttentionBuffers { q: big.slice(4..9999), ..good.clone() }, "Q is at buffer offset 4"),
        (AttentionBuffers { mask: big.clone(), ..good.clone() }, "the mask is given"),
        (AttentionBuffers { k: cut_mid_row, ..good.clone() }, "the row of K at byte 36"),
    ] {
        assert_says(plan.bind(&buffers), words);
    }
    let bound = plan.bind(&good).unwrap();
    assert_says(
        device::best().run_blocking(|pass| bound.record(pass, 101)),
        "the key count is 101",
    );
}

#[test]
fn strides_whose_product_reaches_four_gigabytes_do_not_wrap() {
    let case = sample(&good());
    let buffers = plan(device::best(), &case.desc, "").upload(&case.data()).unwrap();
    let desc = AttentionDesc {
        k_strides: Some(Strides { row: 36, head: 1 << 32, sequence: 0 }),
        ..good()
    };
    assert_says(plan(device::best(), &desc, "").bind(&buffers), "4294970896 are needed");
    assert_says(cpu::attention(&desc, &case.data()), "4294970896 are needed");
}
