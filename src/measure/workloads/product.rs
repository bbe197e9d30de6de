//! The inputs that the workloads of matvec and matmul share. Every product goes to the same output, so
//! each waits for the one before, as in a model.

use super::matrix::Matrix;
use crate::measure::harness::{Expected, Purpose};
use crate::measure::inputs::repeat;
use crate::ops::product::Product;
use crate::{Context, Format, Region, Result, cpu, sample};

/// Vectors at each end of a benchmark's output that are checked.
const END_VECTORS: u32 = 4;
/// Vectors that a benchmark generates before it repeats them. No tile is a multiple of that.
const PERIOD: u32 = 13;

pub(super) fn weights(product: &Product) -> Matrix {
    Matrix { format: product.format, rows: product.rows, columns: product.columns }
}

/// The bytes of the vectors and of the output.
pub(super) fn vector_bytes(product: &Product) -> u64 {
    4 * u64::from(product.vectors) * (u64::from(product.columns) + u64::from(product.rows))
}

/// Random matrices and vectors on the GPU, for a valid product without strides or a bias.
pub(in crate::measure) struct Inputs {
    pub(super) product: Product,
    pub(super) matrices: Vec<Region>,
    pub(super) x: Region,
    /// Equally long parts of the first matrix's output, each with its first element.
    parts: Vec<(u64, Vec<f32>)>,
}

impl Inputs {
    /// Refuses what [`Self::new`] would find too large.
    pub fn admit(context: &Context, product: Product, purpose: Purpose, count: u32) -> Result<()> {
        weights(&product).admit(context, purpose, count, vector_bytes(&product))
    }

    pub fn new(context: &Context, product: Product, purpose: Purpose, count: u32) -> Result<Self> {
        let Product { format, columns, vectors, .. } = product;
        let matrices = weights(&product).sample(context, purpose, count, vector_bytes(&product))?;
        let (period, end) = match purpose {
            Purpose::Check => (vectors, vectors),
            Purpose::Benchmark => (PERIOD.min(vectors), END_VECTORS),
        };
        let values = sample::normal(1, period as usize * columns as usize, 1.0);
        let mut parts = Vec::new();
        for (rows, bytes) in &matrices.checked {
            let products = cpu::matvec(format, bytes, rows.len() as u32, columns, &values)?;
            let products = (0..vectors).zip(products.chunks(rows.len()).cycle());
            for (vector, products) in products.filter(|(v, _)| *v < end || vectors - v <= end) {
                let first = u64::from(vector) * u64::from(product.rows) + u64::from(rows.start);
                parts.push((first, products.to_vec()));
            }
        }
        let row_bytes = 4 * u64::from(columns);
        let x = context.allocate(row_bytes * u64::from(vectors), row_bytes)?;
        repeat(context, &x, bytemuck::cast_slice(&values))?;
        Ok(Self { product, matrices: matrices.regions, x, parts })
    }

    /// A new output, and what the product with the first matrix leaves there.
    pub(super) fn output(&self, context: &Context) -> Result<(Region, Expected)> {
        let output = context.allocate(self.product.out_bytes(), 4)?;
        let mut expected = Expected::new(self.parts[0].1.len());
        for (first, products) in &self.parts {
            expected.add(&output, Format::F32, *first, products)?;
        }
        Ok((output, expected))
    }
}
