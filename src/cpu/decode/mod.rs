//! Decoding, bit for bit as ggml does it.
//!
//! Each format is a function from one block's bytes to its elements. The sizes in its signature let
//! the compiler drop the bounds checks and vectorize the loops.

mod fields;
mod float;
mod k_quant;
mod lattice;
mod uniform;

use crate::error::{ensure_length, ensure_multiple, zeros};
use crate::{Format, Result};

/// Decodes whole blocks of `format` to f32, bit-equal to ggml.
pub fn dequantize(format: Format, bytes: &[u8]) -> Result<Vec<f32>> {
    let mut values = zeros("the decoded values", element_count(format, bytes)?)?;
    dequantize_into(format, bytes, &mut values)?;
    Ok(values)
}

/// [`dequantize`] into `out`, which must have exactly as many elements as `bytes` holds.
pub fn dequantize_into(format: Format, bytes: &[u8], out: &mut [f32]) -> Result<()> {
    ensure_length("the output", out.len(), element_count(format, bytes)?)?;
    match format {
        Format::F32 => each_block(bytes, out, float::f32),
        Format::F16 => float::f16_slice(bytes, out),
        Format::BF16 => each_block(bytes, out, float::bf16),
        Format::F8_E4M3 => float::f8_e4m3_slice(bytes, out),
        Format::MXFP4 => each_block(bytes, out, float::mxfp4),
        Format::NVFP4 => each_block(bytes, out, float::nvfp4),
        Format::Q1_0 => each_block(bytes, out, uniform::q1_0),
        Format::Q2_0 => each_block(bytes, out, uniform::q2_0),
        Format::Q4_0 => each_block(bytes, out, uniform::q4_0),
        Format::Q4_1 => each_block(bytes, out, uniform::q4_1),
        Format::Q5_0 => each_block(bytes, out, uniform::q5_0),
        Format::Q5_1 => each_block(bytes, out, uniform::q5_1),
        Format::Q8_0 => each_block(bytes, out, uniform::q8_0),
        Format::Q8_1 => each_block(bytes, out, uniform::q8_1),
        Format::Q8_K => each_block(bytes, out, uniform::q8_k),
        Format::TQ1_0 => each_block(bytes, out, uniform::tq1_0),
        Format::TQ2_0 => each_block(bytes, out, uniform::tq2_0),
        Format::IQ4_NL => each_block(bytes, out, uniform::iq4_nl),
        Format::Q2_K => each_block(bytes, out, k_quant::q2_k),
        Format::Q3_K => each_block(bytes, out, k_quant::q3_k),
        Format::Q4_K => each_block(bytes, out, k_quant::q4_k),
        Format::Q5_K => each_block(bytes, out, k_quant::q5_k),
        Format::Q6_K => each_block(bytes, out, k_quant::q6_k),
        Format::IQ4_XS => each_block(bytes, out, k_quant::iq4_xs),
        Format::IQ1_S => each_block(bytes, out, lattice::iq1_s),
        Format::IQ1_M => each_block(bytes, out, lattice::iq1_m),
        Format::IQ2_XXS => each_block(bytes, out, lattice::iq2_xxs),
        Format::IQ2_XS => each_block(bytes, out, lattice::iq2_xs),
        Format::IQ2_S => each_block(bytes, out, lattice::iq2_s),
        Format::IQ3_XXS => each_block(bytes, out, lattice::iq3_xxs),
        Format::IQ3_S => each_block(bytes, out, lattice::iq3_s),
    }
    Ok(())
}

fn element_count(format: Format, bytes: &[u8]) -> Result<u64> {
    let len = bytes.len() as u64;
    ensure_multiple("the length in bytes of the blocks", len, format.block_bytes())?;
    Ok(len / u64::from(format.block_bytes()) * u64::from(format.block_len()))
}

fn each_block<const BYTES: usize, const LEN: usize>(
    bytes: &[u8],
    out: &mut [f32],
    decode: impl Fn(&[u8; BYTES], &mut [f32; LEN]),
) {
    for (block, y) in bytes.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
        decode(block, y);
    }
}
