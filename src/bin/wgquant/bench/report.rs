//! The table that `bench` prints as it goes, and its summary.

use std::io;

use wgquant::Context;
use wgquant::measure::Timing;

use super::cell::Cell;
use super::table::{Peers, Row};
use crate::printable;

/// A change in copy bandwidth beyond this fraction means that the GPU's clock moved.
const DRIFT: f64 = 0.1;

pub struct Report {
    /// Copy bandwidth in GB/s.
    bandwidth: f64,
    peers: Peers,
    rows: Vec<Row>,
}

impl Report {
    pub fn start(context: &Context, bandwidth: f64, peers: Peers) -> io::Result<Self> {
        let (info, tier) = (context.adapter_info(), context.capabilities().tier);
        outln!("{} ({:?}), {tier} tier", printable(&info.name), info.backend)?;
        outln!("Copy bandwidth, read plus written: {bandwidth:.0} GB/s\n")?;
        line(["operation", "cell", "us", "GB/s", "of copy", "record us", "speedup", "against"])?;
        Ok(Self { bandwidth, peers, rows: Vec::new() })
    }

    pub fn add(&mut self, operation: String, cell: &Cell, timing: Timing) -> io::Result<()> {
        let (micros, gb_per_s) = (timing.micros, timing.gb_per_s(cell.bytes));
        let row = Row { operation, cell: cell.name.clone(), micros, gb_per_s };
        let (speedup, against) = self.peers.fastest(&row).map_or_else(Default::default, |best| {
            let peer = best.peer.escape_debug();
            (format!("{:.2}x", best.micros / micros), format!("{peer}, {:.1} us", best.micros))
        });
        line([
            &row.operation,
            &row.cell,
            &format!("{micros:.1}"),
            &format!("{gb_per_s:.0}"),
            &format!("{:.0}%", 100.0 * gb_per_s / self.bandwidth),
            &format!("{:.1}", timing.recording_micros),
            &speedup,
            &against,
        ])?;
        self.rows.push(row);
        Ok(())
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Prints each operation's geometric means. `bandwidth` is the copy's, measured once more.
    pub fn finish(&self, bandwidth: f64) -> io::Result<()> {
        outln!("\nGeometric means")?;
        for rows in self.rows.chunk_by(|a, b| a.operation == b.operation) {
            let moving = rows.iter().filter(|row| row.gb_per_s > 0.0);
            let shares = moving.map(|row| Some((100.0 * row.gb_per_s / self.bandwidth, row)));
            summarize(shares, 0, "% of copy bandwidth")?;
            let speedup = |row| Some((self.peers.fastest(row)?.micros / row.micros, row));
            summarize(rows.iter().map(speedup), 2, "x the fastest peer")?;
        }
        if (bandwidth / self.bandwidth - 1.0).abs() > DRIFT {
            let before = self.bandwidth;
            log::warn!(
                "copy bandwidth went from {before:.0} to {bandwidth:.0} GB/s during the run; \
                 close other GPU work, or raise --warm-up"
            );
        }
        Ok(())
    }
}

/// Prints the geometric mean and the least of the figures that there are.
fn summarize<'a>(
    figures: impl Iterator<Item = Option<(f64, &'a Row)>>,
    digits: usize,
    unit: &str,
) -> io::Result<()> {
    let figures: Vec<_> = figures.flatten().collect();
    let Some((least, row)) = figures.iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
        return Ok(());
    };
    let count = figures.len();
    let mean = (figures.iter().map(|(figure, _)| figure.ln()).sum::<f64>() / count as f64).exp();
    let Row { operation, cell, .. } = row;
    outln!(
        "{operation:<9} {mean:.digits$}{unit} (cells: {count}; lowest: {least:.digits$} for {cell})"
    )
}

fn line(fields: [&str; 8]) -> io::Result<()> {
    let [operation, cell, micros, rate, share, recording, speedup, against] = fields;
    let figures = format!("{micros:>9} {rate:>6} {share:>7} {recording:>9} {speedup:>7}");
    outln!("{}", format!("{operation:<9} {cell:<39} {figures}  {against}").trim_end())
}
