//! A matrix times vectors. Every product goes to the same output, so each waits for the one
//! before, as in a model.

use super::matrix::Matrix;
use crate::measure::harness::{Expected, Harness, Measured, Purpose, Workload};
use crate::tuning::MatvecKnobs;
use crate::{
    BoundMatvec, Context, Format, Matvec, MatvecBuffers, MatvecDesc, MatvecOptions, Region, Result,
    cpu, sample,
};

/// The workload of a [`MatvecDesc`], with knobs in place of the configuration that a plan would choose.
#[derive(Clone, Copy, Debug)]
pub struct MatvecWorkload {
    desc: MatvecDesc,
    options: MatvecOptions,
}

impl MatvecWorkload {
    /// With no knob set, it is the descriptor's own workload.
    pub fn new(desc: MatvecDesc, knobs: MatvecKnobs) -> Self {
        Self { desc, options: MatvecOptions { knobs } }
    }
}

impl Workload for MatvecWorkload {
    const TOLERANCE: f64 = MatvecDesc::TOLERANCE;

    fn bytes(&self) -> Result<u64> {
        self.desc.bytes()
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        let (context, count) = (harness.context, harness.rotation(self.bytes()?));
        Matvec::choose(context.capabilities(), &self.desc, &self.options.knobs)?;
        let inputs = Inputs::new(context, &self.desc, harness.purpose, count)?;
        let (calls, expected) = inputs.bind(context, &self.options)?;
        let measured = harness.measure(self, &calls, &expected, |call, pass| {
            call.record(pass);
            Ok(())
        });
        measured.await
    }
}

impl Workload for MatvecDesc {
    const TOLERANCE: f64 = 1e-5;

    fn bytes(&self) -> Result<u64> {
        weights(self).bytes()
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        MatvecWorkload::new(*self, MatvecKnobs::default()).run(harness).await
    }
}

fn weights(desc: &MatvecDesc) -> Matrix {
    Matrix { format: desc.format, rows: desc.rows, columns: desc.columns }
}

fn output_bytes(desc: &MatvecDesc) -> u64 {
    4 * u64::from(desc.rows) * u64::from(desc.vectors)
}

/// Random matrices and vectors on the GPU, for a valid descriptor.
pub(in crate::measure) struct Inputs {
    desc: MatvecDesc,
    matrices: Vec<Region>,
    x: Region,
    /// Equally long parts of the first matrix's output, each with its first element.
    products: Vec<(u64, Vec<f32>)>,
}

impl Inputs {
    /// Refuses what [`Self::new`] would find too large.
    pub fn admit(context: &Context, desc: &MatvecDesc, purpose: Purpose, count: u32) -> Result<()> {
        weights(desc).admit(context, purpose, count, output_bytes(desc))
    }

    pub fn new(context: &Context, desc: &MatvecDesc, purpose: Purpose, count: u32) -> Result<Self> {
        let MatvecDesc { format, columns, vectors, .. } = *desc;
        let matrices = weights(desc).sample(context, purpose, count, output_bytes(desc))?;
        let values = sample::normal(1, (vectors * columns) as usize, 1.0);
        let mut products = Vec::new();
        for (vector, x) in (0..).zip(values.chunks(columns as usize)) {
            for (rows, bytes) in &matrices.checked {
                let first = vector * u64::from(desc.rows) + u64::from(rows.start);
                products.push((first, cpu::matvec(format, bytes, rows.len() as u32, columns, x)?));
            }
        }
        let x = context.upload(&values, 4 * u64::from(columns))?;
        Ok(Self { desc: *desc, matrices: matrices.regions, x, products })
    }

    /// A call for each matrix, with a new output, and what the first call leaves there.
    pub fn bind(
        &self,
        context: &Context,
        options: &MatvecOptions,
    ) -> Result<(Vec<BoundMatvec>, Expected)> {
        let plan = Matvec::plan_with(context, self.desc, options)?;
        let output = context.allocate(plan.output_bytes(), 4)?;
        let mut expected = Expected::new(self.products[0].1.len());
        for (first, products) in &self.products {
            expected.add(&output, Format::F32, *first, products)?;
        }
        let bind = |weights: &Region| {
            let (weights, x, output) = (weights.clone(), self.x.clone(), output.clone());
            plan.bind(MatvecBuffers { weights, x, output })
        };
        Ok((self.matrices.iter().map(bind).collect::<Result<_>>()?, expected))
    }
}
