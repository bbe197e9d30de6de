//! Decoding a matrix. As for the peers, one input is decoded into 16 outputs.

use super::matrix::Matrix;
use crate::error::ensure;
use crate::measure::harness::{Expected, Harness, Measured, Purpose, Workload, rounded};
use crate::measure::inputs::{device_bytes, is_discrete};
use crate::{Dequantize, DequantizeBuffers, DequantizeDesc, Region, Result, cpu};

const OUTPUTS: u32 = 16;

fn source(desc: &DequantizeDesc) -> Matrix {
    Matrix { format: desc.format, rows: desc.rows, columns: desc.columns }
}

impl Workload for DequantizeDesc {
    const TOLERANCE: f64 = 0.0;

    fn bytes(&self) -> Result<u64> {
        ensure(self.gather.is_none(), "gather", "set", "the workload decodes a whole matrix")?;
        Ok(source(self).bytes()? + Matrix { format: self.output, ..source(self) }.bytes()?)
    }

    /// A chain writes as many bytes whatever the output's type.
    fn chain(&self) -> u32 {
        64 / self.output.block_bytes()
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        let (context, bytes) = (harness.context, self.bytes()?);
        let plan = Dequantize::plan(context, *self)?;
        // A GPU that shares the machine's memory gets only as many outputs as defeat its cache.
        let wanted = match harness.purpose {
            Purpose::Benchmark if is_discrete(context) => OUTPUTS,
            _ => harness.rotation(plan.output_bytes()).min(OUTPUTS),
        };
        let count = (device_bytes(context) / bytes).clamp(1, wanted.into());
        let matrices =
            source(self).sample(context, harness.purpose, 1, count * plan.output_bytes())?;
        let row_bytes = self.output.bytes_for(self.columns.into())?;
        let outputs = (0..count).map(|_| context.allocate(plan.output_bytes(), row_bytes));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let bind = |output: &Region| {
            let (source, output) = (matrices.regions[0].clone(), output.clone());
            plan.bind(DequantizeBuffers { source, output, indices: None })
        };
        let calls = outputs.iter().map(bind).collect::<Result<Vec<_>>>()?;

        let mut expected = Expected::new(self.columns as usize);
        for (rows, bytes) in &matrices.checked {
            let values = rounded(self.output, &cpu::dequantize(self.format, bytes)?)?;
            let first = u64::from(rows.start) * u64::from(self.columns);
            expected.add(&outputs[0], self.output, first, &values)?;
        }
        let measured = harness.measure(self, &calls, &expected, |call, pass| {
            call.record(pass);
            Ok(())
        });
        measured.await
    }
}
