//! Which shapes to tune: a model's, those that flags give, or the table's grid.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::value_parser;
use wgquant::gguf::{Array, Model, Value};
use wgquant::tuning::Shape;
use wgquant::{AttentionDesc, Format};

#[derive(clap::Args)]
#[group(id = "shapes")]
pub struct Args {
    /// Tune the attention shapes of this model
    #[arg(long, value_name = "FILE.gguf", conflicts_with_all = ["heads", "kv_heads", "dk", "dv", "view"])]
    model: Option<PathBuf>,
    /// Tune the Apple table's whole grid, going on where the last run stopped
    #[arg(long, conflicts_with_all = ["model", "heads", "kv_heads", "dk", "dv", "view", "format", "v_format", "queries", "sequences"])]
    pub grid: bool,
    /// Query heads
    #[arg(long, value_name = "N", requires = "dk")]
    heads: Option<u32>,
    /// KV heads [default: as many as query heads]
    #[arg(long, value_name = "N", requires = "heads")]
    kv_heads: Option<u32>,
    /// The size of a K head
    #[arg(long, value_name = "N", requires = "heads")]
    dk: Option<u32>,
    /// The size of a V head [default: that of a K head]
    #[arg(long, value_name = "N", requires = "heads")]
    dv: Option<u32>,
    /// V is a view of K, as in MLA
    #[arg(long, requires = "heads", conflicts_with = "v_format")]
    view: bool,
    /// The cache's formats, each tuned in turn
    #[arg(long, value_name = "FORMAT", value_delimiter = ',', default_value = "q8_0")]
    format: Vec<Format>,
    /// V's format [default: K's]
    #[arg(long, value_name = "FORMAT")]
    v_format: Option<Format>,
    /// Query counts, each tuned in turn
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1")]
    queries: Vec<u32>,
    /// Sequences in a call
    #[arg(long, value_name = "N", default_value_t = 1)]
    sequences: u32,
    /// The most keys [default: the model's context length, 32768 for the grid, or 131072]
    #[arg(long, alias = "kv-len", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    keys: Option<u32>,
}

/// The heads of one layer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Heads {
    heads: u32,
    kv_heads: u32,
    dk: u32,
    dv: u32,
    view: bool,
}

impl Args {
    /// The shapes, of which there may be none, and the most keys if that is known.
    pub fn resolve(&self) -> Result<(Vec<Shape>, Option<u32>)> {
        if self.grid {
            return Ok((Shape::grid(), self.keys.or(Some(32_768))));
        }
        let (layers, context_length) = match (&self.model, self.heads.zip(self.dk)) {
            (Some(path), _) => of_model(path)?,
            (None, Some((heads, dk))) => {
                let (kv_heads, dv) = (self.kv_heads.unwrap_or(heads), self.dv.unwrap_or(dk));
                (vec![Heads { heads, kv_heads, dk, dv, view: self.view }], None)
            }
            (None, None) => (Vec::new(), None),
        };
        let mut shapes = Vec::new();
        for Heads { heads, kv_heads, dk, dv, view } in layers {
            for (&format, &queries) in
                self.format.iter().flat_map(|f| self.queries.iter().map(move |q| (f, q)))
            {
                let desc = AttentionDesc {
                    queries,
                    sequences: self.sequences,
                    dv,
                    v_format: (!view).then_some(self.v_format.unwrap_or(format)),
                    ..AttentionDesc::new(heads, kv_heads, dk, 1, format)
                };
                let shape = Shape::from(&desc);
                desc.validate().with_context(|| format!("cannot tune {shape}"))?;
                shapes.push(shape);
            }
        }
        Ok((shapes, self.keys.or(context_length)))
    }
}

/// The distinct heads of a model's layers, and its context length.
fn of_model(path: &Path) -> Result<(Vec<Heads>, Option<u32>)> {
    let model = Model::open(path)?;
    let header = model.header();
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
    ensure!(!layers.is_empty(), "{path:?} has no layer with attention");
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
