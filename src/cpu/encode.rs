//! Quantizing for a KV cache, byte for byte as ggml's portable reference does it.

use half::{bf16, f16};

use crate::format::codebook::IQ4_VALUES;
use crate::{Format, Result};

type Block = [f32; 32];

/// Encodes whole blocks of `values` in one of [`Format::CACHE`], byte-equal to ggml.
///
/// A quantized block that holds a NaN or an infinity gets a scale of NaN, and so decodes to NaNs.
/// ggml's bytes for such a block may decode to finite values.
pub fn quantize(format: Format, values: &[f32]) -> Result<Vec<u8>> {
    format.ensure_cache("quantizing")?;
    let mut out = Vec::with_capacity(format.bytes_for(values.len() as u64)? as usize);
    match format {
        Format::F32 => out.extend(values.iter().flat_map(|x| x.to_le_bytes())),
        Format::F16 => out.extend(values.iter().flat_map(|&x| f16_bytes(x))),
        Format::BF16 => out.extend(values.iter().flat_map(|&x| bf16::from_f32(x).to_le_bytes())),
        _ => values.as_chunks().0.iter().for_each(|x| block(format, x, &mut out)),
    }
    Ok(out)
}

fn block(format: Format, x: &Block, out: &mut Vec<u8>) {
    match format {
        _ if !x.iter().all(|x| x.is_finite()) => {
            out.extend(f16_bytes(f32::NAN.abs()));
            out.resize(out.len() + format.block_bytes() as usize - 2, 0);
        }
        Format::Q4_0 => symmetric(x, 16, out),
        Format::Q5_0 => symmetric(x, 32, out),
        Format::Q4_1 => affine(x, 16, out),
        Format::Q5_1 => affine(x, 32, out),
        Format::Q8_0 => q8_0(x, out),
        Format::IQ4_NL => iq4_nl(x, out),
        _ => unreachable!("{format} is not a cache format"),
    }
}

/// Q4_0 and Q5_0: the peak gets code 0, and zero gets the middle code.
fn symmetric(x: &Block, levels: u8, out: &mut Vec<u8>) {
    let zero = f32::from(levels / 2);
    let d = peak(x) / -zero;
    let r = reciprocal(d);
    out.extend(f16_bytes(d));
    pack(&x.map(|x| ((x * r + (zero + 0.5)) as u8).min(levels - 1)), levels, out);
}

/// Q4_1 and Q5_1: the codes span the block's range.
fn affine(x: &Block, levels: u8, out: &mut Vec<u8>) {
    let low = x.iter().fold(x[0], |low, &x| if x < low { x } else { low });
    let high = x.iter().fold(x[0], |high, &x| if x > high { x } else { high });
    let d = (high - low) / f32::from(levels - 1);
    let r = reciprocal(d);
    out.extend(f16_bytes(d));
    out.extend(f16_bytes(low));
    pack(&x.map(|x| (((x - low) * r + 0.5) as u8).min(levels - 1)), levels, out);
}

fn q8_0(x: &Block, out: &mut Vec<u8>) {
    let d = peak(x).abs() / 127.0;
    let r = reciprocal(d);
    out.extend(f16_bytes(d));
    out.extend(x.map(|x| (x * r).round() as i8 as u8));
}

/// Chooses the codes under a first scale, then refits the scale to them with weights of x².
fn iq4_nl(x: &Block, out: &mut Vec<u8>) {
    let peak = peak(x);
    let r = if peak.abs() < 1e-15 { 0.0 } else { reciprocal(peak / -127.0) };
    let codes = x.map(|x| nearest_iq4_level(x * r));
    let (mut numerator, mut denominator) = (0.0, 0.0);
    for (&x, code) in x.iter().zip(codes) {
        let level = f32::from(IQ4_VALUES[usize::from(code)]);
        numerator += x * x * level * x;
        denominator += x * x * level * level;
    }
    out.extend(f16_bytes(if r != 0.0 && denominator > 0.0 {
        numerator / denominator
    } else {
        0.0
    }));
    pack(&codes, 16, out);
}

/// A tie goes to the higher level.
fn nearest_iq4_level(t: f32) -> u8 {
    let passed = |pair: &&[i8]| t - f32::from(pair[0]) >= f32::from(pair[1]) - t;
    IQ4_VALUES.windows(2).filter(passed).count() as u8
}

/// The first element of the largest magnitude, or +0 if all are zero.
fn peak(x: &Block) -> f32 {
    x.iter().fold(0.0, |peak, &x| if x.abs() > peak.abs() { x } else { peak })
}

fn reciprocal(d: f32) -> f32 {
    if d == 0.0 { 0.0 } else { 1.0 / d }
}

/// Like ggml, this drops a NaN's payload.
fn f16_bytes(x: f32) -> [u8; 2] {
    let x = if x.is_nan() { f32::from_bits(0x7FC0_0000).copysign(x) } else { x };
    f16::from_f32(x).to_le_bytes()
}

/// Writes the codes' fifth bits if they have them, then elements `i` and `i + 16` in byte `i`.
fn pack(codes: &[u8; 32], levels: u8, out: &mut Vec<u8>) {
    if levels > 16 {
        let top = codes.iter().rev().fold(0, |top, code| top << 1 | u32::from(code >> 4));
        out.extend(top.to_le_bytes());
    }
    out.extend((0..16).map(|i| codes[i] & 15 | codes[i + 16] << 4));
}
