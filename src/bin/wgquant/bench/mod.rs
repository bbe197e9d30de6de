//! `wgquant bench`: times the kernels, beside the peers' times and this device's copy bandwidth.
//!
//! Each operation has a file that turns its flags into [`Cell`]s.

mod attention;
mod cache;
mod cell;
mod host;
mod matmul;
mod report;
mod table;
mod weights;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use clap::ValueEnum;
use regex_lite::Regex;
use wgquant::measure::Timer;
use wgquant::{Context, Format};

use self::cell::Cell;
use self::report::Report;
use self::table::Peers;
use crate::gpu_args::GpuArgs;
use crate::knobs;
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
    /// [default: 500, or 100 for matmul]
    #[arg(long, value_name = "MS")]
    warm_up: Option<u32>,
    /// Time attention or matmul on a set of shapes off the grid, in place of the grid
    #[arg(long, conflicts_with_all = ["shape", "cell"])]
    off_grid: bool,
    /// Time these formats, in place of the grid's
    #[arg(long, value_name = "FORMAT", value_delimiter = ',')]
    format: Vec<Format>,
    /// Override attention's configuration, as in "q=2,ne=4"; or matvec's, if attention is not timed
    #[arg(long)]
    knobs: Option<String>,
    /// Use the profile that `wgquant tune` saved for this device
    #[arg(long, conflicts_with = "sku")]
    profile: bool,
    #[command(flatten)]
    gpu: GpuArgs,
    #[command(flatten)]
    matrix: weights::Args,
    #[command(flatten)]
    attention: attention::Args,
}

impl Args {
    fn times(&self, operation: Operation) -> bool {
        self.operations.is_empty() || self.operations.contains(&operation)
    }

    /// A timer with the flag's warm-up, or else with `default`.
    fn timer(&self, default: Duration) -> Timer {
        let warm_up = self.warm_up.map_or(default, |millis| Duration::from_millis(millis.into()));
        Timer { warm_up, ..Timer::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Operation {
    // First, so that no other operation has shown the driver its kernels.
    Planning,
    Attention,
    Cache,
    Append,
    Dequant,
    Matvec,
    Matmul,
    Quantize,
    Helpers,
}

impl Operation {
    fn cells(self, args: &Args) -> Result<Vec<Cell>> {
        let knobs = args.knobs.as_deref();
        match self {
            Self::Planning => host::planning_cells(),
            Self::Attention => {
                let knobs = knobs::parse("--knobs", knobs);
                attention::cells(&args.attention, &args.format, args.off_grid, knobs)
            }
            Self::Cache => cache::cache_cells(&args.format),
            Self::Append => cache::append_cells(&args.format),
            Self::Helpers => Ok(host::helper_cells()),
            Self::Dequant => weights::dequant_cells(&args.matrix, &args.format),
            Self::Matvec => {
                let knobs = knobs.filter(|_| !args.times(Self::Attention));
                weights::matvec_cells(&args.matrix, &args.format, knobs::parse("--knobs", knobs))
            }
            Self::Matmul => matmul::cells(&args.matrix, &args.format, args.off_grid),
            Self::Quantize => weights::quantize_cells(&args.matrix, &args.format),
        }
    }

    /// Matmul's cells are set up so quickly that the GPU has little time to slow down between them.
    fn warm_up(self) -> Duration {
        if self == Self::Matmul { Duration::from_millis(100) } else { Timer::default().warm_up }
    }

    /// The name on the command line and in CSV files.
    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// Prepares `cells` on every core, so that the GPU does not idle between them.
fn prepare(context: &Context, cells: &[(Operation, Cell)]) {
    let jobs = Vec::from_iter(cells.iter().filter_map(|(_, cell)| cell.prepare.as_deref()));
    let jobs = Mutex::new(jobs.into_iter());
    let next = || jobs.lock().ok()?.next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(|job| job(context)));
        }
    });
}

pub fn run(args: &Args) -> Result<()> {
    let mut cells = Vec::new();
    for &operation in Operation::value_variants() {
        if args.times(operation) {
            let wanted = |cell: &Cell| args.only.as_ref().is_none_or(|o| o.is_match(&cell.name));
            let wanted = operation.cells(args)?.into_iter().filter(wanted);
            cells.extend(wanted.map(|cell| (operation, cell)));
        }
    }
    ensure!(!cells.is_empty(), "no cell matches; cells have lower-case names such as q4_0");
    let peers = args.against.as_deref().map(Peers::read).transpose()?.unwrap_or_default();
    let csv = args.csv.as_deref().map(|path| Output::create(path, args.against.as_slice()));
    let csv = csv.transpose()?;

    let context = if args.profile { args.gpu.open()? } else { args.gpu.open_untuned()? };
    let tuned = context.capabilities().profile.is_some();
    ensure!(tuned == args.profile, "this device has no usable profile; run `wgquant tune`");
    let timer = args.timer(Timer::default().warm_up);
    let bandwidth = || pollster::block_on(timer.copy_bandwidth(&context));
    let mut report = Report::start(&context, bandwidth()?, peers)?;
    for cells in cells.chunk_by(|a, b| a.0 == b.0) {
        let (operation, timer) = (cells[0].0.name(), args.timer(cells[0].0.warm_up()));
        let started = Instant::now();
        prepare(&context, cells);
        // A short warm-up does not bring back a clock that dropped during the pause.
        let mut warm_up = timer.warm_up.max(started.elapsed().min(Timer::default().warm_up));
        for (_, cell) in cells {
            let timing = (cell.measure)(&context, &Timer { warm_up, ..timer.clone() });
            let timing = timing.with_context(|| format!("{operation} {}", cell.name))?;
            report.add(operation.clone(), cell, timing)?;
            warm_up = timer.warm_up;
        }
    }
    if let Some(output) = csv {
        table::write(output, report.rows())?;
    }
    Ok(report.finish(bandwidth()?)?)
}
