//! Descriptors that between them reach every format and every branch of the templates.

use super::attention::{Kernel, Knobs};
use super::matvec::default_config;
use super::{Attention, DequantizeDesc, MatvecDesc, QuantizeDesc, dequantize, quantize};
use crate::shader::Shader;
use crate::{
    AttentionDesc, Capabilities, Format, MaskDesc, Paging, Result, Strides, Tier, Vendor,
    Visibility,
};

/// The shaders of the operations, by name.
pub(crate) fn shaders(capabilities: &Capabilities) -> Result<Vec<(String, Shader)>> {
    let mut shaders = weights(capabilities);
    shaders.extend(super::matmul::variants::shaders(capabilities)?);
    shaders.extend(super::attention::merge::shaders(capabilities));
    shaders.extend(super::cache::variants::shaders(capabilities));
    for (name, desc) in attention_descs() {
        for kernel in [Kernel::Vec, Kernel::Matrix] {
            let knobs = Knobs { kernel: Some(kernel), ..Knobs::default() };
            let config = match Attention::choose(capabilities, &desc, desc.keys, &knobs) {
                // Matrices need their tier, and do not take every cache.
                Err(_) if kernel == Kernel::Matrix => continue,
                choice => choice?.config,
            };
            let shader = config.shader(capabilities, &desc)?;
            shaders.push((format!("attention {kernel} {name}"), shader));
        }
    }
    // Without shuffles, teams of lanes meet in workgroup memory. The widest team needs both.
    if capabilities.tier >= Tier::Subgroups {
        let desc = AttentionDesc::new(8, 2, 128, 4096, Format::F16);
        let knobs = Knobs { ne: Some(1), ..Knobs::default() };
        let config = Attention::choose(capabilities, &desc, desc.keys, &knobs)?.config;
        let shader = config.shader(capabilities, &desc)?;
        shaders.push(("attention vec widest team".to_owned(), shader));
    }
    Ok(shaders)
}

fn weights(capabilities: &Capabilities) -> Vec<(String, Shader)> {
    let may_have_dots = capabilities.tier >= Tier::Subgroups
        && matches!(capabilities.hardware.vendor, Vendor::Nvidia | Vendor::Unknown);
    let mut shaders = Vec::new();
    for &format in Format::ALL {
        // Plain floats may have rows that end inside a vector.
        let widths = if format.is_quantized() { &[4096][..] } else { &[4096, 4095] };
        for &columns in widths {
            let outputs = [(Format::F32, None), (Format::F16, Some(3)), (Format::BF16, None)];
            for (output, gather) in outputs {
                let desc =
                    DequantizeDesc { output, gather, ..DequantizeDesc::new(format, 4096, columns) };
                let name = format!("dequantize {format} {columns} to {output}");
                shaders.push((name, dequantize::shader(capabilities, &desc)));
            }
            for vectors in [1, 3] {
                let accumulate = vectors > 1;
                let desc =
                    MatvecDesc { vectors, accumulate, ..MatvecDesc::new(format, 4096, columns) };
                let config = default_config(capabilities, &desc, None);
                shaders.push((
                    format!("matvec {format} {columns} by {vectors}"),
                    config.shader(capabilities, &desc),
                ));
            }
            // The kernel that other shapes or other cards of such a kind get.
            if format.is_quantized() && may_have_dots {
                let desc = MatvecDesc::new(format, 4096, columns);
                let dots = 1 - default_config(capabilities, &desc, None).integer_dots;
                let name = format!("matvec {format} in {}", ["f32", "integers"][dots as usize]);
                let config = default_config(capabilities, &desc, Some(dots));
                shaders.push((name, config.shader(capabilities, &desc)));
            }
            for (indexed, places) in [(false, "consecutive"), (true, "indexed")] {
                if Format::CACHE.contains(&format) {
                    let desc = QuantizeDesc { indexed, ..QuantizeDesc::new(format, 64, columns) };
                    let name = format!("quantize {format} {columns} {places}");
                    shaders.push((name, quantize::shader(capabilities, &desc)));
                }
            }
        }
    }
    shaders
}

/// Each cache format, then each feature and the extreme shapes.
fn attention_descs() -> Vec<(String, AttentionDesc)> {
    let plain = |format| AttentionDesc::new(8, 2, 64, 4096, format);
    let base = || plain(Format::Q8_0);
    let mask = |heads| Some(MaskDesc { heads, ..MaskDesc::default() });
    let paging = Some(Paging { page_len: 16, pages: 256 });
    let features = [
        ("mixed", AttentionDesc { v_format: Some(Format::F16), ..plain(Format::Q4_0) }),
        ("mask", AttentionDesc { mask: mask(1), ..base() }),
        ("alibi", AttentionDesc { mask: mask(8), max_bias: 8.0, keys: 4095, ..base() }),
        ("softcap", AttentionDesc { softcap: 50.0, ..base() }),
        ("sinks", AttentionDesc { sinks: true, log_sum_exp: true, ..base() }),
        ("causal", AttentionDesc { queries: 5, visibility: Visibility::Causal, ..base() }),
        ("window", AttentionDesc { visibility: Visibility::Window(512), lengths: true, ..base() }),
        ("paged", AttentionDesc { paging, lengths: true, sinks: true, mask: mask(1), ..base() }),
        (
            "unaligned",
            AttentionDesc {
                k_strides: Some(Strides::token_major(130, 4096, 2)),
                ..plain(Format::F16)
            },
        ),
        ("head of 40", AttentionDesc::new(7, 1, 40, 4096, Format::F16)),
        (
            "mla",
            AttentionDesc {
                dv: 512,
                v_format: None,
                ..AttentionDesc::new(16, 1, 576, 4096, Format::Q4_0)
            },
        ),
    ];
    let formats = Format::CACHE.iter().map(|&format| (format.to_string(), plain(format)));
    formats.chain(features.map(|(name, desc)| (name.to_owned(), desc))).collect()
}
