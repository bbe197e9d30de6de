//! A matrix times vectors. Every product goes to the same output, so each waits for the one
//! before, as in a model.

use super::matrix::Matrix;
use crate::measure::harness::{Expected, Harness, Measured, Workload};
use crate::{Format, Matvec, MatvecBuffers, MatvecDesc, Region, Result, cpu, sample};

fn weights(desc: &MatvecDesc) -> Matrix {
    Matrix { format: desc.format, rows: desc.rows, columns: desc.columns }
}

impl Workload for MatvecDesc {
    const TOLERANCE: f64 = 1e-5;

    fn bytes(&self) -> Result<u64> {
        weights(self).bytes()
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        let (context, Self { format, columns, vectors, .. }) = (harness.context, *self);
        let count = harness.rotation(self.bytes()?);
        let plan = Matvec::plan(context, *self)?;
        let matrices = weights(self).sample(harness, count, plan.output_bytes())?;
        let values = sample::normal(1, (vectors * columns) as usize, 1.0);
        let x = context.upload(&values, 4 * u64::from(columns))?;
        let output = context.allocate(plan.output_bytes(), 4)?;
        let bind = |weights: &Region| {
            let (weights, x, output) = (weights.clone(), x.clone(), output.clone());
            plan.bind(MatvecBuffers { weights, x, output })
        };
        let calls = matrices.regions.iter().map(bind).collect::<Result<Vec<_>>>()?;

        let mut expected = Expected::new(matrices.checked[0].0.len());
        for (vector, x) in (0..).zip(values.chunks(columns as usize)) {
            for (rows, bytes) in &matrices.checked {
                let products = cpu::matvec(format, bytes, rows.len() as u32, columns, x)?;
                let first = vector * u64::from(self.rows) + u64::from(rows.start);
                expected.add(&output, Format::F32, first, &products)?;
            }
        }
        let measured = harness.measure(self, &calls, &expected, |call, pass| {
            call.record(pass);
            Ok(())
        });
        measured.await
    }
}
