//! Which shapes to tune: a model's, those that flags give, or the table's grid.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::{ValueEnum, value_parser};
use wgquant::gguf::Model;
use wgquant::tuning::{AnyShape, Shape};
use wgquant::{AttentionDesc, Format, Matvec, MatvecDesc};

use super::model::{self, Heads, Matrix};

#[derive(clap::Args)]
#[group(id = "shapes")]
pub struct Args {
    /// Tune only this operation [default: every one that the flags describe]
    operation: Option<Operation>,
    /// Tune the attention and matvec shapes of this model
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
    /// The formats of the cache, or with --rows of the matrix, each tuned in turn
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
    /// Rows in a matrix, each count tuned in turn
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = value_parser!(u32).range(1..), requires = "columns", conflicts_with_all = ["model", "grid", "heads"])]
    rows: Vec<u32>,
    /// Elements in a row, each count tuned in turn
    #[arg(long, value_name = "N", value_delimiter = ',', requires = "rows")]
    columns: Vec<u32>,
    /// Vectors that matvec multiplies, each count tuned in turn [default: queries times sequences, up to 8]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=8))]
    vectors: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Operation {
    Attention,
    Matvec,
}

impl Args {
    /// Whether any shapes are of `operation`. Only a model has those of several.
    pub fn has(&self, operation: Operation) -> bool {
        let implied = if self.rows.is_empty() { Operation::Attention } else { Operation::Matvec };
        self.operation
            .map_or(self.model.is_some() || operation == implied, |only| only == operation)
    }

    /// The shapes, of which there may be none, and the most keys if that is known.
    pub fn resolve(&self) -> Result<(Vec<AnyShape>, Option<u32>)> {
        let (attention, matvec) = (self.has(Operation::Attention), self.has(Operation::Matvec));
        let by_heads = self.grid || self.heads.is_some();
        ensure!(attention || !by_heads, "--heads and --grid are attention's; matvec takes --rows");
        let by_rows = !self.rows.is_empty() || !self.vectors.is_empty();
        ensure!(matvec || !by_rows, "--rows and --vectors are matvec's; attention takes --heads");
        if self.grid {
            let grid = Shape::grid().into_iter().map(Into::into);
            return Ok((grid.collect(), self.keys.or(Some(32_768))));
        }
        let file = self.model.as_ref().map(Model::open).transpose()?;
        let header = file.as_ref().map(Model::header);
        let (mut shapes, mut keys) = (Vec::new(), self.keys);
        if attention {
            let (layers, context_length) =
                header.map_or(Ok((self.layers(), None)), model::heads)?;
            keys = keys.or(context_length);
            for heads in layers {
                shapes.extend(self.attention(heads)?);
            }
        }
        if matvec {
            let matrices = header.map_or_else(|| self.matrices(), model::matrices);
            let empty = header.is_some() && matrices.is_empty() && shapes.is_empty();
            ensure!(!empty, "the model has no matrix");
            shapes.extend(self.products(&matrices));
        }
        let mut seen = HashSet::new();
        shapes.retain(|shape| seen.insert(*shape));
        Ok((shapes, keys))
    }

    /// The heads that the flags give, if any.
    fn layers(&self) -> Vec<Heads> {
        Vec::from_iter(self.heads.zip(self.dk).map(|(heads, dk)| {
            let (kv_heads, dv) = (self.kv_heads.unwrap_or(heads), self.dv.unwrap_or(dk));
            Heads { heads, kv_heads, dk, dv, view: self.view }
        }))
    }

    /// The matrices that the flags give.
    fn matrices(&self) -> Vec<Matrix> {
        let mut matrices = Vec::new();
        for &format in &self.format {
            for &rows in &self.rows {
                matrices.extend(self.columns.iter().map(|&columns| (format, rows, columns)));
            }
        }
        matrices
    }

    fn attention(&self, Heads { heads, kv_heads, dk, dv, view }: Heads) -> Result<Vec<AnyShape>> {
        let mut shapes = Vec::new();
        for &format in &self.format {
            for &queries in &self.queries {
                let desc = AttentionDesc {
                    queries,
                    sequences: self.sequences,
                    dv,
                    v_format: (!view).then_some(self.v_format.unwrap_or(format)),
                    ..AttentionDesc::new(heads, kv_heads, dk, 1, format)
                };
                let shape = Shape::from(&desc);
                desc.validate().with_context(|| format!("cannot tune {shape}"))?;
                shapes.push(shape.into());
            }
        }
        Ok(shapes)
    }

    fn products(&self, matrices: &[Matrix]) -> Vec<AnyShape> {
        // A step multiplies a vector for each of its tokens.
        let tokens =
            |queries: &u32| queries.saturating_mul(self.sequences).min(Matvec::MAX_VECTORS);
        let counts = match self.vectors.is_empty() {
            true => self.queries.iter().map(tokens).collect(),
            false => self.vectors.clone(),
        };
        let mut shapes = Vec::new();
        for vectors in counts {
            shapes.extend(matrices.iter().map(|&(format, rows, columns)| {
                let desc = MatvecDesc { vectors, ..MatvecDesc::new(format, rows, columns) };
                AnyShape::Matvec((&desc).into())
            }));
        }
        shapes
    }
}
