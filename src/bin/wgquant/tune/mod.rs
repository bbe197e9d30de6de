//! `wgquant tune`: measures this device's best configurations, and keeps them as its profile.

mod model;
mod shapes;

use std::collections::HashSet;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use wgquant::Context;
use wgquant::measure::{self, Progress, TuneOptions, TunedCell, TunedTime};
use wgquant::tuning::{AnyShape, Entry, Profile, Row};

use self::shapes::Operation;
use crate::gpu_args::GpuArgs;
use crate::knobs;
use crate::profile_cache::ProfileCache;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    shapes: shapes::Args,
    /// The most time to take; tuning ends sooner if it has converged
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// Start the search here, not at the defaults and the profile: "kernel=vec,threads=32". The knobs
    /// are attention's, unless only matvec is tuned
    #[arg(long, value_name = "KNOBS")]
    start: Option<String>,
    /// Print the profile's (Q, NE) as rows of the Apple table, after any tuning
    #[arg(long)]
    export: bool,
    /// Print the profile, after any tuning
    #[arg(long, conflicts_with = "export")]
    show: bool,
    #[command(flatten)]
    gpu: GpuArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let began = Instant::now();
    let (shapes, keys) = args.shapes.resolve()?;
    let prints = args.export || args.show;
    ensure!(
        prints || !shapes.is_empty(),
        "name what to tune: --model, --heads with --dk, --rows with --columns, or --grid"
    );
    let context = args.gpu.open_untuned()?;
    let cache = ProfileCache::of(&context)?;
    let profile = if shapes.is_empty() {
        cache
            .read()?
            .with_context(|| format!("there is no profile at {:?}; tune first", cache.path))?
    } else {
        let (start, attention) = (args.start.as_deref(), args.shapes.has(Operation::Attention));
        let options = TuneOptions {
            budget: Duration::from_secs(args.budget.into()),
            keys: keys.unwrap_or(TuneOptions::default().keys),
            start: knobs::parse("--start", start.filter(|_| attention)),
            matvec_start: knobs::parse("--start", start.filter(|_| !attention)),
            resume: args.shapes.grid,
        };
        // Winners over a named SKU's rows need not beat this device's own defaults.
        let cache = args.gpu.sku.is_none().then_some(&cache);
        // Rows and profiles go to the standard output alone, so that they can be redirected.
        let report: &mut dyn Write = if prints { &mut io::stderr() } else { &mut io::stdout() };
        tune(context.clone(), &shapes, &options, began, cache, report)?
    };
    if args.show {
        write!(io::stdout(), "{profile}")?;
    } else if args.export {
        let fresh = profile.without_stale(context.capabilities());
        if fresh != profile {
            log::warn!("the profile's stale entries are left out; tune again");
        }
        let rows = fresh.rows(context.capabilities().apple);
        if rows.is_empty() {
            log::warn!("the profile has nothing that the table can express");
        }
        outln!("{}", Row::CSV_HEADER)?;
        rows.iter().try_for_each(|row| outln!("{row}"))?;
    }
    Ok(())
}

/// Tunes, and saves each shape in `cache` as soon as it is done. The budget counts from when it `began`.
fn tune(
    mut context: Context,
    shapes: &[AnyShape],
    options: &TuneOptions,
    began: Instant,
    cache: Option<&ProfileCache>,
    report: &mut dyn Write,
) -> Result<Profile> {
    if let Some(cache) = cache {
        // This also finds a file that cannot be written before any time is spent.
        context = context.with_profile(cache.update(|_| Ok(()))?);
    }
    writeln!(report, "Tuning {}", context.device_key())?;
    let style = ProgressStyle::with_template("{wide_bar} {elapsed} {msg}")?;
    let bar = ProgressBar::new(options.budget.as_secs()).with_style(style);
    let (device, mut outcome, mut tried, mut measured) = (context.capabilities(), Ok(()), 0, 0);
    let fresh = device.profile.as_ref().map(|profile| profile.without_stale(device).all_shapes());
    let mut known = HashSet::<_>::from_iter(fresh.unwrap_or_default());
    let options =
        &TuneOptions { budget: options.budget.saturating_sub(began.elapsed()), ..*options };
    let profile = pollster::block_on(measure::tune_all(&context, shapes, options, |event| {
        let step = match event {
            Progress::Searching { kernels, .. } => {
                tried = kernels;
                bar.set_position(began.elapsed().as_secs());
                bar.set_message(format!("{kernels} kernels"));
                Ok(())
            }
            Progress::Tuned { shape, cells } => {
                measured += cells.len();
                bar.suspend(|| Ok(describe(report, shape, tried, cells)?))
            }
            Progress::Entries(entries) => {
                known.extend(entries.all_shapes());
                let add = |profile: &mut Profile| Ok(profile.merge(entries)?);
                bar.suspend(|| cache.map_or(Ok(()), |cache| cache.update(add).map(drop)))
            }
            _ => Ok(()),
        };
        outcome = std::mem::replace(&mut outcome, Ok(())).and(step);
    }));
    bar.finish_and_clear();
    let profile = outcome.and(Ok(profile?))?;

    let known = shapes.iter().filter(|shape| known.contains(shape)).count();
    let (all, seconds) = (shapes.len(), began.elapsed().as_secs_f64());
    ensure!(
        measured > 0 || (options.resume && known == all),
        "nothing could be measured on this device in that time; raise --budget"
    );
    writeln!(
        report,
        "Measured {measured} cells in {seconds:.1} s. The profile has {known} of {all} shapes."
    )?;
    if known < all && !options.resume {
        log::warn!("the budget was too short for {} of the shapes; raise --budget", all - known);
    }
    match cache {
        Some(cache) => {
            writeln!(report, "Saved in {}", crate::printable(&cache.path.to_string_lossy()))?
        }
        None => writeln!(report, "Not saved, since --sku changes the defaults.")?,
    }
    Ok(profile)
}

fn describe(
    out: &mut dyn Write,
    shape: &AnyShape,
    kernels: usize,
    cells: &[TunedCell<String>],
) -> io::Result<()> {
    writeln!(out, "{shape} ({kernels} kernels tried)")?;
    let by_keys = matches!(shape, AnyShape::Attention(_));
    let of_keys = |text: String| if by_keys { text } else { String::new() };
    for cell in cells {
        let bucket = of_keys(format!("from {} keys: ", cell.from_keys));
        match &cell.entry {
            Entry::Tuned(config) => writeln!(out, "  {bucket}{config}")?,
            _ => writeln!(out, "  {bucket}the default stays, {}", cell.default)?,
        }
        for &TunedTime { keys, default_micros: old, tuned_micros: new, .. } in &cell.times {
            let (keys, gain) = (of_keys(format!("{keys:>9} keys")), old / new);
            writeln!(out, "  {keys}  default {old:>9.1} µs  tuned {new:>9.1} µs  {gain:.2}x")?;
        }
    }
    Ok(())
}
