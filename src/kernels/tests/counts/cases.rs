//! The default kernels that are counted: the listed ones, and those of the shapes that models have.

use std::collections::BTreeMap;

use crate::apple::{AppleSku, HEAD_PAIRS, KV_BUCKET_STARTS};
use crate::kernels::shaders;
use crate::ops::attention::{Config, Knobs};
use crate::ops::matvec::default_config;
use crate::shader::Shader;
use crate::{Attention, AttentionDesc, Capabilities, Format, MatvecDesc, Visibility};

pub(super) struct Case {
    pub name: String,
    pub shader: Shader,
    /// The threads that a core of an M1 must have registers for.
    pub fewest_threads: u32,
}

const MATVEC_THREADS: u32 = 768;
const MATMUL_THREADS: u32 = 512;
/// For heads of up to 256.
const ATTENTION_THREADS: u32 = 512;

/// The kernels that `wgquant wgsl` lists, but for those with matrices, which these devices do not default to.
pub(super) fn listed(device: &Capabilities) -> Vec<Case> {
    let all = shaders(device).unwrap().into_iter().filter(|(name, _)| !name.contains("matrix"));
    let case = |(name, shader): (String, _)| {
        let fewest_threads = match name.split(' ').next() {
            Some("matvec") => MATVEC_THREADS,
            Some("matmul") => MATMUL_THREADS,
            Some("attention") if !name.ends_with("mla") => ATTENTION_THREADS,
            _ => 0,
        };
        Case { name, shader, fewest_threads }
    };
    all.map(case).collect()
}

/// Each format with rows that leave lanes idle, and with the vector counts that the list lacks.
pub(super) fn products(device: &Capabilities) -> Vec<Case> {
    let case = |(format, vectors)| {
        let desc = MatvecDesc { vectors, ..MatvecDesc::new(format, 4096, 2816) };
        let shader = default_config(device, &desc, None).shader(device, &desc);
        Case {
            name: format!("matvec {format} 2816 by {vectors}"),
            shader,
            fewest_threads: MATVEC_THREADS,
        }
    };
    Format::ALL
        .iter()
        .flat_map(|&format| [(format, 1), (format, 2), (format, 8)])
        .map(case)
        .collect()
}

/// Attention as a KV cache plans it, with `group` query heads to each KV head.
pub(super) fn attention_desc(
    format: Format,
    (dk, dv): (u32, u32),
    group: u32,
    queries: u32,
) -> AttentionDesc {
    AttentionDesc {
        dv,
        queries,
        v_format: Some(format).filter(|_| dk != 576),
        visibility: Visibility::Causal,
        lengths: true,
        ..AttentionDesc::new(8 * group, 8, dk, 32_768, format)
    }
}

/// A kernel for each distinct choice of rows and NE that `devices` make for these head sizes and groups.
fn attention(devices: &[Capabilities], pairs: &[(u32, u32)], groups: &[u32]) -> Vec<Case> {
    let mut cases = BTreeMap::new();
    let shapes = pairs.iter().flat_map(|pair| groups.iter().map(move |group| (*pair, *group)));
    for ((dk, dv), group) in shapes {
        let formats = Format::CACHE.iter().filter(|format| dk.is_multiple_of(format.block_len()));
        for (&format, queries) in formats.flat_map(|f| (1..=5).map(move |q| (f, q))) {
            let desc = attention_desc(format, (dk, dv), group, queries);
            for (device, keys) in
                devices.iter().flat_map(|d| KV_BUCKET_STARTS.map(|keys| (d, keys)))
            {
                let config =
                    Attention::choose(device, &desc, keys, &Knobs::default()).unwrap().config;
                let Config::Vec(vec) = config else { panic!("{config} is a default") };
                // The registers do not depend on whether rows are heads or queries.
                let name = format!(
                    "attention vec {format} {dk}v{dv} rows={} ne={}",
                    config.q * config.heads,
                    vec.ne
                );
                cases.entry(name.clone()).or_insert_with(|| Case {
                    name,
                    shader: config.shader(device, &desc).unwrap(),
                    fewest_threads: if dk <= 256 { ATTENTION_THREADS } else { 0 },
                });
            }
        }
    }
    cases.into_values().collect()
}

/// Every pick of the table, for every chip, with no heads shared and with as many as can be. The
/// commonest head size also has the groups between those, and two uneven ones have a group of 3.
pub(super) fn table_picks() -> Vec<Case> {
    let macs = Vec::from_iter(AppleSku::ALL[1..].iter().map(|sku| Capabilities::mac(*sku)));
    let others = Vec::from_iter(HEAD_PAIRS.into_iter().filter(|pair| *pair != (128, 128)));
    let mut cases = attention(&macs, &others, &[1, 16]);
    cases.extend(attention(&macs, &[(128, 128)], &[1, 2, 3, 4]));
    cases.extend(attention(&macs, &[(80, 80), (160, 160)], &[3]));
    cases
}

/// The most rows that `device` gives the head sizes of common models.
pub(super) fn common_heads(device: &Capabilities) -> Vec<Case> {
    attention(std::slice::from_ref(device), &[(64, 64), (128, 128), (256, 256), (576, 512)], &[16])
}
