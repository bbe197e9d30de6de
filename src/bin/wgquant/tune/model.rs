//! The shapes that a GGUF model's operations have.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use wgquant::Format;
use wgquant::gguf::{Array, Header, Tensor, Value};

/// A layer's matrices that share their input. A program may stack neighbours of one format, so that one
/// dispatch multiplies them all, and the chat demo does.
const STACKS: [&[&str]; 2] = [&["attn_q", "attn_k", "attn_v"], &["ffn_gate", "ffn_up"]];

/// The heads of one layer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Heads {
    pub heads: u32,
    pub kv_heads: u32,
    pub dk: u32,
    pub dv: u32,
    pub view: bool,
}

/// The distinct heads of a model's layers, and its context length.
pub fn heads(header: &Header) -> Result<(Vec<Heads>, Option<u32>)> {
    let architecture = header.require("general.architecture", Value::as_str)?;
    let key = |name: &str| format!("{architecture}.{name}");
    let number = |name: &str| header.optional(&key(name), Value::as_int::<u32>);
    let required = |name: &str| header.require(&key(name), Value::as_int::<u32>);

    let heads = header.require(&key("attention.head_count"), per_layer)?;
    let kv_heads = header.optional(&key("attention.head_count_kv"), per_layer)?;
    let kv_heads = kv_heads.unwrap_or_else(|| heads.clone());
    let counts = heads.iter().cycle().zip(kv_heads.iter().cycle());
    let mut layers = Vec::new();
    for (&heads, &kv_heads) in counts.take(heads.len().max(kv_heads.len())) {
        // Layers without attention have no heads.
        if heads == 0 || kv_heads == 0 {
            continue;
        }
        if let Some(rank) = number("attention.kv_lora_rank")? {
            let dk = rank.saturating_add(required("rope.dimension_count")?);
            layers.push(Heads { heads, kv_heads: 1, dk, dv: rank, view: true });
            continue;
        }
        let size = |name| {
            number(name)?.map_or_else(|| Ok(required("embedding_length")? / heads), anyhow::Ok)
        };
        let (dk, dv) = (size("attention.key_length")?, size("attention.value_length")?);
        layers.push(Heads { heads, kv_heads, dk, dv, view: false });
        // Layers with a sliding window may have sizes of their own.
        let dk = number("attention.key_length_swa")?.unwrap_or(dk);
        let dv = number("attention.value_length_swa")?.unwrap_or(dv);
        layers.push(Heads { heads, kv_heads, dk, dv, view: false });
    }
    layers.sort();
    layers.dedup();
    ensure!(!layers.is_empty(), "the model has no layer with attention");
    Ok((layers, number("context_length")?))
}

/// A count for all layers, or one for each.
fn per_layer(value: &Value) -> Option<Vec<u32>> {
    match value.as_array() {
        Some(Array::U32(counts)) => Some(counts.clone()),
        Some(Array::I32(counts)) => counts.iter().map(|count| (*count).try_into().ok()).collect(),
        _ => value.as_int().map(|count| vec![count]),
    }
}

/// The format, rows and columns of a matrix.
pub type Matrix = (Format, u32, u32);

/// The distinct matrices that a token is multiplied by, alone and stacked. Those that hold the most
/// bytes come first.
pub fn matrices(header: &Header) -> Vec<Matrix> {
    let mut bytes = BTreeMap::<Matrix, u64>::new();
    let mut add = |stack: &[&Tensor]| {
        let total = stack.iter().map(|tensor| tensor.byte_len()).fold(0, u64::saturating_add);
        if let Some(sum) = stacked(stack).map(|matrix| bytes.entry(matrix).or_default()) {
            *sum = sum.saturating_add(total);
        }
    };
    for tensor in header.tensors().iter().filter(|tensor| is_multiplied(header, tensor)) {
        add(&[tensor]);
        for parts in STACKS {
            let first = format!("{}.weight", parts[0]);
            let Some(layer) = tensor.name.strip_suffix(&first) else { continue };
            let part = |part| header.tensor(&format!("{layer}{part}.weight")).ok();
            let parts = Vec::from_iter(parts.iter().filter_map(part));
            let alike = parts.chunk_by(|a, b| (a.ty, a.row_len()) == (b.ty, b.row_len()));
            alike.filter(|stack| stack.len() > 1).for_each(&mut add);
        }
    }
    let mut matrices = Vec::from_iter(bytes.keys().copied());
    matrices.sort_by_key(|matrix| Reverse(bytes[matrix]));
    matrices
}

/// Embeddings are only looked up, unless the tokens' are the output's weights too.
fn is_multiplied(header: &Header, tensor: &Tensor) -> bool {
    let name = &tensor.name;
    let tied = name == "token_embd.weight" && header.tensor("output.weight").is_err();
    let other = ["_embd.", "token_types", "conv", "norm"].iter().any(|word| name.contains(word));
    name.ends_with(".weight") && (tied || !other)
}

/// `None` if they are no matrices that matvec takes. A tensor of experts counts as one expert's matrix.
fn stacked(stack: &[&Tensor]) -> Option<Matrix> {
    let mut rows = 0u32;
    for tensor in stack {
        rows = rows.checked_add((*tensor.dims.get(1)?).try_into().ok()?)?;
    }
    let columns = u32::try_from(stack[0].row_len()).ok()?;
    Some((stack[0].format().ok()?, rows, columns)).filter(|_| rows > 1 && columns > 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_matrices_include_the_stacks_that_the_demo_makes() {
        let model = wgquant::gguf::Model::open("examples/model/tests/data/tiny.gguf").unwrap();
        let found = matrices(model.header());
        // Q, K and V; Q and K alone where V is in another format; the gate and the up projection.
        let stacks = [256, 192, 320].map(|rows| (Format::Q4_0, rows, 96));
        assert!(stacks.iter().all(|stack| found.contains(stack)), "{found:?}");
        assert_eq!((found.len(), found[0]), (11, (Format::Q8_0, 600, 96)));
    }
}
