//! The cells that work on a matrix: `dequant`, `matvec` and `quantize`.

use std::ops::Range;

use anyhow::{Result, ensure};
use clap::value_parser;
use wgquant::measure::{self, Timer, Timing};
use wgquant::{
    Context, Dequantize, DequantizeBuffers, DequantizeDesc, Format, Matvec, MatvecBuffers,
    MatvecDesc, Quantize, QuantizeBuffers, QuantizeDesc, Region, compare, cpu, sample,
};

use super::Cell;

/// The grid's matrix: a feed-forward layer of Llama 3 8B.
const ROWS: u32 = 14336;
const COLUMNS: u32 = 4096;
/// Rows at each end of an output that are checked.
const CHECKED_ROWS: u32 = 16;

#[derive(clap::Args)]
#[group(id = "matrix")]
#[command(next_help_heading = "Matrix, for dequant, matvec and quantize")]
pub struct Args {
    /// Rows in the matrix
    #[arg(long, value_name = "N", default_value_t = ROWS, value_parser = value_parser!(u32).range(1..))]
    rows: u32,
    /// Elements in a row
    #[arg(long, value_name = "N", default_value_t = COLUMNS, value_parser = value_parser!(u32).range(1..=1 << 28))]
    columns: u32,
    /// Vectors that matvec multiplies
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=8))]
    vectors: u32,
}

impl Args {
    /// `chosen`, or else those of `all` whose blocks fit a row.
    fn formats(&self, chosen: &[Format], all: &[Format]) -> Vec<Format> {
        let fits = |format: &Format| self.columns.is_multiple_of(format.block_len());
        if chosen.is_empty() { all.iter().copied().filter(fits).collect() } else { chosen.to_vec() }
    }

    /// A cell that moves the matrix once in each of `formats`. Off the grid, its name has the shape.
    fn cell(
        &self,
        name: String,
        formats: &[Format],
        measure: impl Fn(&Context, &Timer) -> Result<Timing> + 'static,
    ) -> Result<Cell> {
        let Self { rows, columns, .. } = *self;
        let on_grid = (rows, columns) == (ROWS, COLUMNS);
        let name = if on_grid { name } else { format!("{name}/{rows}x{columns}") };
        let row_bytes = formats.iter().map(|format| format.bytes_for(columns.into()));
        let bytes = u64::from(rows) * row_bytes.sum::<wgquant::Result<u64>>()?;
        Ok(Cell { name: name.to_lowercase(), bytes, prepare: None, measure: Box::new(measure) })
    }
}

pub fn dequant_cells(args: &Args, formats: &[Format]) -> Result<Vec<Cell>> {
    let mut cells = Vec::new();
    for (output, suffix) in [(Format::F32, ""), (Format::F16, "/f16")] {
        for format in args.formats(formats, Format::ALL) {
            let whole = DequantizeDesc::new(format, args.rows, args.columns);
            let desc = DequantizeDesc { output, ..whole };
            let measure = move |context: &Context, timer: &Timer| dequant(context, timer, desc);
            cells.push(args.cell(format!("{format}{suffix}"), &[format, output], measure)?);
        }
    }
    Ok(cells)
}

pub fn matvec_cells(args: &Args, formats: &[Format]) -> Result<Vec<Cell>> {
    let vectors = args.vectors;
    let cell = |format: Format| {
        let desc = MatvecDesc { vectors, ..MatvecDesc::new(format, args.rows, args.columns) };
        let name = if vectors == 1 { format.to_string() } else { format!("{format}/{vectors}") };
        args.cell(name, &[format], move |context, timer| matvec(context, timer, desc))
    };
    args.formats(formats, Format::ALL).into_iter().map(cell).collect()
}

pub fn quantize_cells(args: &Args, formats: &[Format]) -> Result<Vec<Cell>> {
    let cell = |format: Format| {
        let desc = QuantizeDesc::new(format, args.rows, args.columns);
        let measure = move |context: &Context, timer: &Timer| quantize(context, timer, desc);
        args.cell(format.to_string(), &[Format::F32, format], measure)
    };
    let formats = args.formats(formats, Format::CACHE).into_iter();
    formats.filter(|format| Format::CACHE.contains(format)).map(cell).collect()
}

/// As for the peers, one input is decoded into 16 outputs. A GPU that shares the machine's memory
/// gets only as many as defeat its cache.
fn dequant(context: &Context, timer: &Timer, desc: DequantizeDesc) -> Result<Timing> {
    let plan = Dequantize::plan(context, desc)?;
    let matrix = Matrix::new(context, desc.format, 1, desc.rows, desc.columns)?;
    let row_bytes = desc.output.bytes_for(desc.columns.into())?;
    let discrete = context.adapter_info().device_type == wgquant::wgpu::DeviceType::DiscreteGpu;
    let count = if discrete { 16 } else { measure::rotation(context, plan.output_bytes()).min(16) };
    let outputs = (0..count).map(|_| context.allocate(plan.output_bytes(), row_bytes));
    let outputs = outputs.collect::<wgquant::Result<Vec<_>>>()?;
    let bind = |output: &Region| {
        let (source, output) = (matrix.region.clone(), output.clone());
        plan.bind(DequantizeBuffers { source, output, indices: None })
    };
    let bound = outputs.iter().map(bind).collect::<wgquant::Result<Vec<_>>>()?;
    let check = || {
        matrix.ends().try_for_each(|(rows, bytes)| {
            let exact = cpu::dequantize(desc.format, &bytes)?;
            let expected = cpu::dequantize(desc.output, &cpu::quantize(desc.output, &exact)?)?;
            verify(context, &outputs[0], desc.output, row_bytes, rows, &expected, 0.0)
        })
    };
    // A chain writes as many bytes whatever the output's type.
    check_and_time(context, timer, 64 / desc.output.block_bytes(), &bound, check, |bound, pass| {
        bound.record(pass);
        Ok(())
    })
}

/// Every product goes to the same output, so each waits for the one before, as in a model.
fn matvec(context: &Context, timer: &Timer, desc: MatvecDesc) -> Result<Timing> {
    let MatvecDesc { format, rows, columns, vectors, .. } = desc;
    let plan = Matvec::plan(context, desc)?;
    let values = sample::normal(1, (vectors * columns) as usize, 1.0);
    let x = context.upload(&values, 4 * u64::from(columns))?;
    let output = context.allocate(plan.output_bytes(), 4)?;
    let matrices = Matrix::rotation(context, format, rows, columns)?;
    let bind = |matrix: &Matrix| {
        let (weights, x, output) = (matrix.region.clone(), x.clone(), output.clone());
        plan.bind(MatvecBuffers { weights, x, output })
    };
    let bound = matrices.iter().map(bind).collect::<wgquant::Result<Vec<_>>>()?;
    let check = || {
        for (vector, x) in (0..).zip(values.chunks(columns as usize)) {
            let output = output.slice(4 * vector * u64::from(rows)..u64::MAX);
            for (rows, bytes) in matrices[0].ends() {
                let expected = cpu::matvec(format, &bytes, rows.len() as u32, columns, x)?;
                verify(context, &output, Format::F32, 4, rows, &expected, 1e-5)?;
            }
        }
        Ok(())
    };
    check_and_time(context, timer, 64, &bound, check, |bound, pass| {
        bound.record(pass);
        Ok(())
    })
}

fn quantize(context: &Context, timer: &Timer, desc: QuantizeDesc) -> Result<Timing> {
    let QuantizeDesc { format, source_rows: rows, columns, .. } = desc;
    let plan = Quantize::plan(context, desc)?;
    let row_bytes = format.bytes_for(columns.into())?;
    let output = context.allocate(plan.destination_bytes(), row_bytes)?;
    let matrices = Matrix::rotation(context, Format::F32, rows, columns)?;
    let bind = |matrix: &Matrix| {
        let (source, destination) = (matrix.region.clone(), output.clone());
        plan.bind(QuantizeBuffers { source, destination, indices: None })
    };
    let bound = matrices.iter().map(bind).collect::<wgquant::Result<Vec<_>>>()?;
    let check = || {
        matrices[0].ends().try_for_each(|(rows, bytes)| {
            let blocks = cpu::quantize(format, &cpu::dequantize(Format::F32, &bytes)?)?;
            // The tolerance admits the odd value at a tie, which may take the neighbouring code.
            verify(
                context,
                &output,
                format,
                row_bytes,
                rows,
                &cpu::dequantize(format, &blocks)?,
                1e-4,
            )
        })
    };
    check_and_time(context, timer, 64, &bound, check, |bound, pass| bound.record(pass, 0, rows))
}

/// A random matrix on the GPU, and the bytes that it repeats.
struct Matrix {
    region: Region,
    pattern: Vec<u8>,
    rows: u32,
}

impl Matrix {
    fn new(context: &Context, format: Format, seed: u32, rows: u32, columns: u32) -> Result<Self> {
        let (region, pattern) = measure::sampled(context, format, seed.into(), rows, columns)?;
        Ok(Self { region, pattern, rows })
    }

    /// Enough matrices that the GPU's cache cannot hold them.
    fn rotation(context: &Context, format: Format, rows: u32, columns: u32) -> Result<Vec<Self>> {
        let bytes = u64::from(rows) * format.bytes_for(columns.into())?;
        let seeds = 0..measure::rotation(context, bytes);
        seeds.map(|seed| Self::new(context, format, seed, rows, columns)).collect()
    }

    /// The first and the last few rows, with their bytes.
    fn ends(&self) -> impl Iterator<Item = (Range<u32>, Vec<u8>)> {
        let len = (self.region.len() / u64::from(self.rows)) as usize;
        let row =
            move |row| self.pattern.chunks(len).nth(row as usize % (self.pattern.len() / len));
        [0..CHECKED_ROWS.min(self.rows), self.rows.saturating_sub(CHECKED_ROWS)..self.rows]
            .into_iter()
            .map(move |rows| (rows.clone(), rows.filter_map(row).collect::<Vec<_>>().concat()))
    }
}

/// Requires `rows` of `output`, which is in `format`, to have an NMSE within `tolerance`.
fn verify(
    context: &Context,
    output: &Region,
    format: Format,
    row_bytes: u64,
    rows: Range<u32>,
    expected: &[f32],
    tolerance: f64,
) -> Result<()> {
    let bytes = u64::from(rows.start) * row_bytes..u64::from(rows.end) * row_bytes;
    let found = cpu::dequantize(format, &context.download_blocking(&output.slice(bytes))?)?;
    let comparison = compare(&found, expected, expected.len())?;
    ensure!(comparison.within(tolerance), "rows {rows:?} of the output are wrong: {comparison}");
    Ok(())
}

/// Runs the first of `bound` and checks it, and then times chains that rotate over them all.
fn check_and_time<B>(
    context: &Context,
    timer: &Timer,
    chain: u32,
    bound: &[B],
    check: impl FnOnce() -> Result<()>,
    record: impl Fn(&B, &mut wgquant::wgpu::ComputePass<'_>) -> wgquant::Result<()>,
) -> Result<Timing> {
    context.run_blocking(|pass| record(&bound[0], pass))?;
    check()?;
    let chain = chain.max(bound.len() as u32);
    let timing =
        timer.time(context, chain, |pass, i| record(&bound[i as usize % bound.len()], pass));
    Ok(pollster::block_on(timing)?)
}
