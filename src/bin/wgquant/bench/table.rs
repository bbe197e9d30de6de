//! The CSV files of times: the peers' and ours have the same columns.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::output::Output;

const COLUMNS: [&str; 5] = ["peer", "operation", "cell", "us", "gb_per_s"];

/// One of our own times.
pub struct Row {
    pub operation: String,
    pub cell: String,
    pub micros: f64,
    pub gb_per_s: f64,
}

/// A line of a peers' file. A peer that cannot run a cell has no time.
#[derive(Deserialize)]
struct Line {
    peer: String,
    operation: String,
    cell: String,
    us: Option<f64>,
}

/// The fastest peer of a cell.
pub struct Fastest {
    pub peer: String,
    pub micros: f64,
}

/// The fastest peers, by operation and cell in lower case.
#[derive(Default)]
pub struct Peers(HashMap<(String, String), Fastest>);

impl Peers {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path).with_context(|| format!("cannot read the peers' times from {path:?}"))
    }

    fn parse(path: &Path) -> Result<Self> {
        let mut builder = csv::ReaderBuilder::new();
        builder.trim(csv::Trim::All).has_headers(false).flexible(true);
        let records = builder.from_path(path)?.into_records().collect::<csv::Result<Vec<_>>>();
        let records = records.context("save it as CSV in UTF-8")?;
        let mut records = records.iter().filter(|record| !record.as_slice().is_empty());
        let header = records.next().into_iter().flatten().map(str::to_lowercase);
        let header = csv::StringRecord::from_iter(header);
        ensure!(
            COLUMNS[..4].iter().all(|column| header.iter().any(|found| found == *column)),
            "its first line must name the columns {}, with commas between them, but has {:?}",
            COLUMNS[..4].join(", "),
            header.iter().collect::<Vec<_>>(),
        );
        let mut fastest = HashMap::<_, Fastest>::new();
        for record in records {
            let line = record.position().map_or(0, csv::Position::line);
            let (found, needed) = (record.len(), header.len());
            ensure!(found == needed, "line {line} has {found} fields, but the header has {needed}");
            let Line { peer, operation, cell, us } = record.deserialize(Some(&header))?;
            let Some(micros) = us else { continue };
            ensure!(micros.is_finite() && micros > 0.0, "{cell:?} has a time of {micros}");
            let key = (operation.to_lowercase(), cell.to_lowercase());
            if fastest.get(&key).is_none_or(|best| micros < best.micros) {
                fastest.insert(key, Fastest { peer, micros });
            }
        }
        ensure!(!fastest.is_empty(), "it holds no times");
        Ok(Self(fastest))
    }

    pub fn fastest(&self, row: &Row) -> Option<&Fastest> {
        self.0.get(&(row.operation.clone(), row.cell.clone()))
    }
}

pub fn write(mut output: Output, rows: &[Row]) -> Result<()> {
    let mut writer = csv::Writer::from_writer(&mut output);
    writer.write_record(COLUMNS)?;
    for Row { operation, cell, micros, gb_per_s } in rows {
        let figures = (format!("{micros:.1}"), format!("{gb_per_s:.0}"));
        writer.write_record(["wgquant", operation, cell, &figures.0, &figures.1])?;
    }
    writer.flush()?;
    drop(writer);
    output.commit()
}
