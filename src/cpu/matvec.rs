//! A quantized matrix times vectors.

use super::dequantize_into;
use crate::error::{ensure_length, ensure_multiple, ensure_range, zeros};
use crate::{Format, Result};

/// Multiplies a matrix of `rows` rows of `columns` weights by each vector of `columns` elements in
/// `x`, summing in f64. The result has `rows` elements for each vector, vector after vector.
pub fn matvec(
    format: Format,
    weights: &[u8],
    rows: u32,
    columns: u32,
    x: &[f32],
) -> Result<Vec<f32>> {
    ensure_range("the number of columns", columns, 1..=u32::MAX.into())?;
    format.ensure_whole_blocks("a row length of", columns)?;
    ensure_length(
        "the matrix",
        weights.len(),
        format.bytes_for(u64::from(rows) * u64::from(columns))?,
    )?;
    ensure_multiple("the length of x", x.len() as u64, columns)?;
    if weights.is_empty() || x.is_empty() {
        return Ok(Vec::new());
    }

    let (rows, columns) = (rows as usize, columns as usize);
    let mut products =
        zeros("the products", ((x.len() / columns) as u64).saturating_mul(rows as u64))?;
    let mut decoded = vec![0.0; columns];
    for (row, bytes) in weights.chunks_exact(weights.len() / rows).enumerate() {
        dequantize_into(format, bytes, &mut decoded)?;
        for (x, products) in x.chunks_exact(columns).zip(products.chunks_exact_mut(rows)) {
            let terms = decoded.iter().zip(x).map(|(&w, &x)| f64::from(w) * f64::from(x));
            products[row] = terms.sum::<f64>() as f32;
        }
    }
    Ok(products)
}
