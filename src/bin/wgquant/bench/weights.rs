//! The cells that work on a matrix: `dequant`, `matvec` and `quantize`.

use anyhow::Result;
use clap::value_parser;
use wgquant::measure::MatvecWorkload;
use wgquant::tuning::MatvecKnobs;
use wgquant::{DequantizeDesc, Format, MatvecDesc, QuantizeDesc};

use super::cell::Cell;

/// The grid's matrix: a feed-forward layer of Llama 3 8B.
pub const ROWS: u32 = 14336;
pub const COLUMNS: u32 = 4096;

#[derive(clap::Args)]
#[group(id = "matrix")]
#[command(next_help_heading = "Matrix, for dequant, matvec, matmul and quantize")]
pub struct Args {
    /// Rows in the matrix
    #[arg(long, value_name = "N", default_value_t = ROWS, value_parser = value_parser!(u32).range(1..))]
    pub rows: u32,
    /// Elements in a row
    #[arg(long, value_name = "N", default_value_t = COLUMNS, value_parser = value_parser!(u32).range(1..=1 << 28))]
    pub columns: u32,
    /// Vectors that matvec multiplies
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=8))]
    pub vectors: u32,
    /// Token counts that matmul multiplies, in place of the grid's
    #[arg(long, value_name = "N", value_delimiter = ',', conflicts_with = "off_grid")]
    pub tokens: Vec<u32>,
}

impl Args {
    /// `chosen`, or else those of `all` whose blocks fit a row.
    pub fn formats(&self, chosen: &[Format], all: &[Format]) -> Vec<Format> {
        let fits = |format: &Format| self.columns.is_multiple_of(format.block_len());
        if chosen.is_empty() { all.iter().copied().filter(fits).collect() } else { chosen.to_vec() }
    }

    /// A cell's name, which has the matrix's shape if that is off the grid.
    fn name(&self, start: String) -> String {
        let Self { rows, columns, .. } = *self;
        if (rows, columns) == (ROWS, COLUMNS) { start } else { format!("{start}/{rows}x{columns}") }
    }
}

pub fn dequant_cells(args: &Args, formats: &[Format]) -> Result<Vec<Cell>> {
    let mut cells = Vec::new();
    for (output, suffix) in [(Format::F32, ""), (Format::F16, "/f16")] {
        for format in args.formats(formats, Format::ALL) {
            let whole = DequantizeDesc::new(format, args.rows, args.columns);
            let name = args.name(format!("{format}{suffix}"));
            cells.push(Cell::new(&name, DequantizeDesc { output, ..whole })?);
        }
    }
    Ok(cells)
}

pub fn matvec_cells(args: &Args, formats: &[Format], knobs: MatvecKnobs) -> Result<Vec<Cell>> {
    let vectors = args.vectors;
    let cell = |format: Format| {
        let desc = MatvecDesc { vectors, ..MatvecDesc::new(format, args.rows, args.columns) };
        let name = if vectors == 1 { format.to_string() } else { format!("{format}/{vectors}") };
        Cell::new(&args.name(name), MatvecWorkload::new(desc, knobs))
    };
    args.formats(formats, Format::ALL).into_iter().map(cell).collect()
}

pub fn quantize_cells(args: &Args, formats: &[Format]) -> Result<Vec<Cell>> {
    let cell = |format: Format| {
        let desc = QuantizeDesc::new(format, args.rows, args.columns);
        Cell::new(&args.name(format.to_string()), desc)
    };
    let formats = args.formats(formats, Format::CACHE).into_iter();
    formats.filter(|format| Format::CACHE.contains(format)).map(cell).collect()
}
