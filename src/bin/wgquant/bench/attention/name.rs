//! Cell names, which spell a whole shape: `heads/formats/keys/queries`, and then any features.
//!
//! `gqa4/q8_0/32768/1` is on the grid, and `16x16x192v128/q8_0+q4_0/20000/3/seq8/causal` is off it.

use anyhow::{Context, Result, bail};
use wgquant::measure::AttentionWorkload;
use wgquant::{AttentionDesc, Format, MaskDesc, Paging, Strides, Visibility};

/// The grid's heads by name, spelled as `heads x KV heads x dk`, with `v` and dv if that differs.
pub const NAMED: [(&str, &str); 6] = [
    ("mha", "32x32x128"),
    ("gqa2-256", "16x8x256"),
    ("gqa4", "32x8x128"),
    ("gqa8", "64x8x128"),
    ("gqa8-64", "64x8x64"),
    ("mla", "16x1x576v512-view"),
];

/// The workload that a cell's name stands for.
pub fn parse(name: &str) -> Result<AttentionWorkload> {
    let name = name.to_lowercase();
    parse_parts(&Vec::from_iter(name.split('/')))
        .with_context(|| format!("{name:?} is no attention cell"))
}

fn parse_parts(parts: &[&str]) -> Result<AttentionWorkload> {
    let [heads, formats, keys, queries, features @ ..] = parts else {
        bail!("a name starts with heads/format/keys/queries, as in gqa4/q8_0/32768/1");
    };
    let heads = NAMED.iter().find(|(name, _)| name == heads).map_or(*heads, |named| named.1);
    let (heads, view) = heads.strip_suffix("-view").map_or((heads, false), |rest| (rest, true));
    let sizes = heads.split(['x', 'v']).map(str::parse).collect::<Result<Vec<u32>, _>>();
    let Ok(&[heads, kv_heads, dk, ref dv @ ..]) = sizes.as_deref() else {
        let names = NAMED.map(|(name, _)| name).join(", ");
        bail!("give the heads as in 28x4x128 or 16x16x192v128, or as one of {names}");
    };
    let (k_format, v_format) = formats.split_once('+').unwrap_or((formats, formats));
    let mut desc = AttentionDesc {
        queries: queries.parse().context("the number of queries")?,
        dv: *dv.first().unwrap_or(&dk),
        v_format: (!view).then(|| v_format.parse()).transpose()?,
        mask: Some(MaskDesc::default()),
        ..AttentionDesc::new(
            heads,
            kv_heads,
            dk,
            keys.parse().context("the number of keys")?,
            k_format.parse()?,
        )
    };

    let (mut mask_window, mut page_len, mut token_major) = (None, None, false);
    let mut outliers = false;
    for feature in features {
        let word = feature.trim_end_matches(|c: char| c.is_ascii_digit());
        match (word, feature[word.len()..].parse::<u32>().ok()) {
            ("seq", Some(count)) => desc.sequences = count,
            ("causal", None) => (desc.visibility, desc.mask) = (Visibility::Causal, None),
            ("window", Some(len)) => (desc.visibility, desc.mask) = (Visibility::Window(len), None),
            ("mask-window", Some(len @ 1..)) => mask_window = Some(len),
            ("sinks", None) => desc.sinks = true,
            ("page", Some(len @ 1..)) => page_len = Some(len),
            ("token-major", None) => token_major = true,
            ("outliers", None) => outliers = true,
            _ => bail!(
                "{feature:?} is none of seqN, causal, windowN, mask-windowN, sinks, pageN, token-major and outliers"
            ),
        }
    }
    desc.paging = page_len.map(|page_len| Paging {
        page_len,
        pages: desc.keys.div_ceil(page_len).saturating_mul(desc.sequences),
    });
    desc.validate()?;

    let layout = if token_major { Strides::token_major } else { Strides::head_major };
    let slots = desc.paging.map_or(desc.keys, |paging| paging.pages * paging.page_len);
    let strides = |format: Format, len: u32| {
        format.bytes_for(len.into()).map(|row| layout(row, slots, kv_heads))
    };
    desc.k_strides = Some(strides(desc.k_format, desc.dk)?);
    desc.v_strides = desc.v_format.map(|format| strides(format, desc.dv)).transpose()?;
    let workload = AttentionWorkload::new(desc);
    let workload = if outliers { workload.with_outliers() } else { workload };
    Ok(mask_window.into_iter().fold(workload, AttentionWorkload::with_mask_window))
}
