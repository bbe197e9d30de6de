//! Quantizing a matrix of f32.

use super::matrix::Matrix;
use crate::error::ensure;
use crate::measure::harness::{Expected, Harness, Measured, Purpose, Workload, rounded};
use crate::{Format, Quantize, QuantizeBuffers, QuantizeDesc, Region, Result, cpu};

fn source(desc: &QuantizeDesc) -> Matrix {
    Matrix { format: Format::F32, rows: desc.source_rows, columns: desc.columns }
}

impl Workload for QuantizeDesc {
    /// It admits the odd value at a tie, which may take the neighbouring code.
    const TOLERANCE: f64 = 1e-4;

    fn bytes(&self) -> Result<u64> {
        let whole = *self == Self::new(self.format, self.source_rows, self.columns);
        ensure(whole, "the destination", "scattered", "the workload quantizes a whole matrix")?;
        Ok(source(self).bytes()? + Matrix { format: self.format, ..source(self) }.bytes()?)
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        let (context, Self { format, source_rows, columns, .. }) = (harness.context, *self);
        self.bytes()?;
        let plan = Quantize::plan(context, *self)?;
        let count = harness.rotation(source(self).bytes()?);
        let matrices =
            source(self).sample(context, harness.purpose, count, plan.destination_bytes())?;
        let row_bytes = format.bytes_for(columns.into())?;
        let output = context.allocate(plan.destination_bytes(), row_bytes)?;
        let bind = |source: &Region| {
            let (source, destination) = (source.clone(), output.clone());
            plan.bind(QuantizeBuffers { source, destination, indices: None })
        };
        let calls = matrices.regions.iter().map(bind).collect::<Result<Vec<_>>>()?;

        // A benchmark's rows may be so short that one tie would exceed the tolerance.
        let together = match harness.purpose {
            Purpose::Check => 1,
            Purpose::Benchmark => matrices.checked[0].0.len(),
        };
        let mut expected = Expected::new(together * columns as usize);
        for (rows, bytes) in &matrices.checked {
            let values = rounded(format, &cpu::dequantize(Format::F32, bytes)?)?;
            expected.add(&output, format, u64::from(rows.start) * u64::from(columns), &values)?;
        }
        harness
            .measure(self, &calls, &expected, |call, pass| call.record(pass, 0, source_rows))
            .await
    }
}
