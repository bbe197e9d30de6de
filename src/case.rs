//! An attention call with inputs of its own: random ones, or those of a case file.

use half::f16;

use crate::error::{ensure, zeros};
use crate::gguf::{Model, Tensor, Value};
use crate::problem::{AttentionData, AttentionDesc, Layout, MaskDesc, Operand, Strides};
use crate::{Error, Format, Result, cpu, gguf, sample};

/// A descriptor with its inputs, which are as in [`AttentionData`].
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "they are the fields of `AttentionData`")]
pub struct AttentionCase {
    pub desc: AttentionDesc,
    pub q: Vec<f32>,
    pub k: Vec<u8>,
    pub v: Vec<u8>,
    pub mask: Vec<f16>,
    pub sinks: Vec<f32>,
    pub lengths: Vec<u32>,
    pub pages: Vec<u32>,
    /// The right output, if a case file gave it.
    pub expected: Option<Vec<f32>>,
}

/// Why a case file could not be read.
#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    /// The file is damaged, or lacks a tensor or a key.
    #[error(transparent)]
    File(#[from] gguf::Error),
    /// Its tensors do not make an attention call.
    #[error(transparent)]
    Shape(#[from] Error),
}

impl AttentionCase {
    /// Random inputs for `desc`, whose logits have a standard deviation near 2.
    ///
    /// The mask is zeros, every sequence is full, and pages are dealt out in a random order.
    pub fn sample(desc: &AttentionDesc, seed: u64) -> Result<Self> {
        let layout = Layout::new(desc)?;
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pool: Vec<u32> = (0..desc.paging.map_or(0, |paging| paging.pages)).collect();
        rng.shuffle(&mut pool);
        let mut pages = zeros("the page table", desc.table_entries())?;
        pages.iter_mut().zip(pool.iter().cycle()).for_each(|(entry, page)| *entry = *page);
        let v = desc.v_format.map(|format| sample_cache(format, desc.dv, &layout.v, rng.u64(..)));
        Ok(Self {
            desc: desc.clone(),
            q: sample::into_normal(rng.u64(..), zeros("Q", layout.q.bytes() / 4)?, 2.0),
            k: sample_cache(desc.k_format, desc.dk, &layout.k, rng.u64(..))?,
            v: v.transpose()?.unwrap_or_default(),
            mask: zeros("the mask", layout.mask.map_or(0, |mask| mask.bytes() / 2))?,
            sinks: sample::normal(
                rng.u64(..),
                if desc.sinks { desc.heads as usize } else { 0 },
                4.0,
            ),
            lengths: vec![desc.keys; if desc.lengths { desc.sequences as usize } else { 0 }],
            pages,
            expected: None,
        })
    }

    /// Reads a case file: a GGUF file with the tensors `q`, `k` and optionally `v`, `mask`, `sinks`
    /// and `expected`, as `docs/tool.md` describes.
    pub fn read(model: &Model) -> Result<Self, CaseError> {
        let header = model.header();
        let optional = |name| header.tensor(name).ok();
        let (q, k, v, mask) =
            (header.tensor("q")?, header.tensor("k")?, optional("v"), optional("mask"));
        let number = |key| header.require(key, Value::as_f32);
        let [dk, queries, heads, sequences] = dims(q)?;
        let [_, keys, kv_heads, _] = dims(k)?;
        let dv = header.require("attention.value_length", Value::as_int)?;
        let [_, mask_rows, mask_heads, mask_sequences] = mask.map_or(Ok([0; 4]), dims)?;
        let mask_strides = Strides::head_major(2 * u64::from(keys), mask_rows, mask_heads);
        let desc = AttentionDesc {
            queries,
            sequences,
            dv,
            v_format: v.map(Tensor::format).transpose()?,
            scale: Some(number("attention.scale")?),
            softcap: number("attention.logit_softcap")?,
            max_bias: number("attention.max_bias")?,
            mask: mask.map(|_| MaskDesc {
                heads: mask_heads,
                sequences: mask_sequences,
                strides: Some(mask_strides),
            }),
            sinks: optional("sinks").is_some(),
            ..AttentionDesc::new(heads, kv_heads, dk, keys, k.format()?)
        };
        desc.validate()?;

        let bytes = |name: &'static str, format: Format, shape: [u32; 4]| -> Result<_, CaseError> {
            let Some(tensor) = optional(name) else { return Ok(Vec::new()) };
            let found = (tensor.format()?, dims(tensor)?);
            let mismatch = format!("{} {:?}, not {format} {shape:?}", found.0, found.1);
            ensure(found == (format, shape), name, mismatch, "the tensors of a case must agree")?;
            Ok(model.read(tensor)?)
        };
        let floats = |name, shape| {
            Ok::<_, CaseError>(cpu::dequantize(Format::F32, &bytes(name, Format::F32, shape)?)?)
        };
        let mask_shape = [keys, mask_rows.max(queries), mask_heads, mask_sequences];
        Ok(Self {
            q: floats("q", [dk, queries, heads, sequences])?,
            k: bytes("k", desc.k_format, [dk, keys, kv_heads, sequences])?,
            v: bytes("v", desc.value_format(), [dv, keys, kv_heads, sequences])?,
            mask: bytemuck::pod_collect_to_vec(&bytes("mask", Format::F16, mask_shape)?),
            sinks: floats("sinks", [heads, 1, 1, 1])?,
            lengths: Vec::new(),
            pages: Vec::new(),
            expected: optional("expected")
                .map(|_| floats("expected", [dv, heads, queries, sequences]))
                .transpose()?,
            desc,
        })
    }

    /// The inputs, borrowed.
    pub fn data(&self) -> AttentionData<'_> {
        let Self { q, k, v, mask, sinks, lengths, pages, .. } = self;
        AttentionData { q, k, v, mask, sinks, lengths, pages }
    }
}

/// A tensor's four sizes, fastest first.
fn dims(tensor: &Tensor) -> Result<[u32; 4]> {
    let mut dims = [1; 4];
    for (dim, size) in dims.iter_mut().zip(&tensor.dims) {
        crate::error::ensure_range("a tensor's size", *size, 0..=u32::MAX.into())?;
        *dim = *size as u32;
    }
    Ok(dims)
}

/// Random rows of `len` elements, with 0xFF bytes in whatever gaps the strides leave.
fn sample_cache(format: Format, len: u32, operand: &Operand, seed: u64) -> Result<Vec<u8>> {
    let [rows, heads, sequences] = operand.counts;
    let elements = operand
        .counts
        .iter()
        .fold(u64::from(len), |all, count| all.saturating_mul((*count).into()));
    let packed = sample::blocks(format, seed, elements)?;
    let mut bytes = zeros(operand.name, operand.bytes())?;
    bytes.fill(0xFF);
    let indices = (0..sequences)
        .flat_map(|s| (0..heads).flat_map(move |h| (0..rows).map(move |r| [r, h, s])));
    for (index, row) in indices.zip(packed.chunks(operand.row_bytes as usize)) {
        bytes[operand.offset(index) as usize..][..row.len()].copy_from_slice(row);
    }
    Ok(bytes)
}
