//! A cell: one row of the table, and how it is measured.

use std::sync::Arc;

use anyhow::Result;
use wgquant::Context;
use wgquant::measure::{Timer, Timing, Workload};

/// Sets a cell up, checks its output against the CPU reference, and only then times it.
type Measure = dyn Fn(&Context, &Timer) -> Result<Timing>;

/// Does the slow part of a [`Measure`] ahead of time, on any thread. That reports its errors.
type Prepare = dyn Fn(&Context) + Sync;

/// One measurement.
pub struct Cell {
    /// As the peers' script names it.
    pub name: String,
    /// The bytes that one operation must move.
    pub bytes: u64,
    pub prepare: Option<Box<Prepare>>,
    pub measure: Box<Measure>,
}

impl Cell {
    /// The time that `workload` takes on the GPU.
    pub fn new(name: &str, workload: impl Workload + Send + Sync + 'static) -> Result<Self> {
        let workload = Arc::new(workload);
        let ahead = workload.clone();
        Ok(Self {
            name: name.to_lowercase(),
            bytes: workload.bytes()?,
            prepare: Some(Box::new(move |context| ahead.prepare(context))),
            measure: Box::new(move |context, timer| {
                Ok(pollster::block_on(timer.measure(context, &*workload))?.timing)
            }),
        })
    }

    /// This cell with the CPU's time to record in place of the GPU's time to run.
    pub fn of_recording(self) -> Self {
        let measure = move |context: &Context, timer: &Timer| {
            // CPU times scatter more than the GPU's.
            let patient = Timer { samples: 4 * timer.samples, ..timer.clone() };
            Ok((self.measure)(context, &patient)?.of_recording())
        };
        Self { bytes: 0, measure: Box::new(measure), ..self }
    }
}

/// The values that a flag gave, or else `default`.
pub fn given_or<'a, T>(given: &'a [T], default: &'a [T]) -> &'a [T] {
    if given.is_empty() { default } else { given }
}
