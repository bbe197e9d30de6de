//! `wgquant bench`: times the kernels, beside the peers' times and this device's copy bandwidth.
//!
//! Each operation has a file that turns its flags into [`Cell`]s.

mod report;
mod table;
mod weights;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use clap::ValueEnum;
use regex_lite::Regex;
use wgquant::measure::{Timer, Timing};
use wgquant::{Context, Format};

use self::report::Report;
use self::table::Peers;
use crate::gpu_args::GpuArgs;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// What to time [default: everything]
    operations: Vec<Operation>,
    /// Time only the cells whose names match
    #[arg(long, value_name = "REGEX")]
    only: Option<Regex>,
    /// Save the times, in the columns of the peers' file
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Compare each cell with the fastest time that this file has for it
    #[arg(long, value_name = "PEERS.csv")]
    against: Option<PathBuf>,
    /// How long each cell runs before it is timed, for the GPU to reach its full clock
    #[arg(long, value_name = "MS", default_value_t = 500)]
    warm_up: u32,
    /// Time these formats, in place of the grid's
    #[arg(long, value_name = "FORMAT", value_delimiter = ',')]
    format: Vec<Format>,
    /// Use the profile that `wgquant tune` saved for this device
    #[arg(long, conflicts_with = "sku")]
    profile: bool,
    #[command(flatten)]
    gpu: GpuArgs,
    #[command(flatten)]
    matrix: weights::Args,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Operation {
    Dequant,
    Matvec,
    Quantize,
}

impl Operation {
    fn cells(self, args: &Args) -> Result<Vec<Cell>> {
        match self {
            Self::Dequant => weights::dequant_cells(&args.matrix, &args.format),
            Self::Matvec => weights::matvec_cells(&args.matrix, &args.format),
            Self::Quantize => weights::quantize_cells(&args.matrix, &args.format),
        }
    }

    /// The name on the command line and in CSV files.
    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// Sets a cell up, checks its output against the CPU reference, and only then times it.
type Measure = dyn Fn(&Context, &Timer) -> Result<Timing>;

/// One measurement.
struct Cell {
    /// As the peers' script names it.
    name: String,
    /// The bytes that one operation must move.
    bytes: u64,
    measure: Box<Measure>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut cells = Vec::new();
    for &operation in Operation::value_variants() {
        if args.operations.is_empty() || args.operations.contains(&operation) {
            let wanted = |cell: &Cell| args.only.as_ref().is_none_or(|o| o.is_match(&cell.name));
            let wanted = operation.cells(args)?.into_iter().filter(wanted);
            cells.extend(wanted.map(|cell| (operation.name(), cell)));
        }
    }
    ensure!(!cells.is_empty(), "no cell matches; cells have lower-case names such as q4_0");
    let peers = args.against.as_deref().map(Peers::read).transpose()?.unwrap_or_default();
    let csv = args.csv.as_deref().map(|path| Output::create(path, args.against.as_slice()));
    let csv = csv.transpose()?;

    let context = if args.profile { args.gpu.open()? } else { args.gpu.open_untuned()? };
    let tuned = context.capabilities().profile.is_some();
    ensure!(tuned == args.profile, "this device has no usable profile; run `wgquant tune`");
    let timer = Timer { warm_up: Duration::from_millis(args.warm_up.into()), ..Timer::default() };
    let bandwidth = || pollster::block_on(timer.copy_bandwidth(&context));
    let mut report = Report::start(&context, bandwidth()?, peers)?;
    for (operation, cell) in cells {
        let timing = (cell.measure)(&context, &timer);
        let timing = timing.with_context(|| format!("{operation} {}", cell.name))?;
        report.add(operation, &cell, timing)?;
    }
    if let Some(output) = csv {
        table::write(output, report.rows())?;
    }
    Ok(report.finish(bandwidth()?)?)
}
