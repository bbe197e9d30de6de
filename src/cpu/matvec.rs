//! A quantized matrix times vectors.

use super::dequantize_into;
use crate::error::{ensure_length, ensure_multiple, ensure_range, zeros};
use crate::{Format, MatmulDesc, Result};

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

    let mut products =
        zeros("the products", (x.len() as u64 / u64::from(columns)).saturating_mul(rows.into()))?;
    let strides = [columns as usize, rows as usize];
    multiply(format, weights, x, &[], [rows as usize, columns as usize], strides, &mut products)?;
    Ok(products)
}

/// The output of a [`Matmul`](crate::Matmul) for the most tokens, summed in f64. It starts as zeros.
///
/// `x` ends with the last token's input. `bias` is empty if the descriptor has none.
pub fn matmul(desc: &MatmulDesc, weights: &[u8], x: &[f32], bias: &[f32]) -> Result<Vec<f32>> {
    let product = desc.checked()?;
    product.check_lengths(weights, x, bias)?;
    let mut out = zeros("the products", product.out_bytes() / 4)?;
    let [shape, strides] =
        [[product.rows, product.columns], [product.x_stride, product.out_stride]];
    let [shape, strides] = [shape, strides].map(|pair| pair.map(|count| count as usize));
    multiply(desc.format, weights, x, bias, shape, strides, &mut out)?;
    Ok(out)
}

fn multiply(
    format: Format,
    weights: &[u8],
    x: &[f32],
    bias: &[f32],
    [rows, columns]: [usize; 2],
    [x_stride, out_stride]: [usize; 2],
    out: &mut [f32],
) -> Result<()> {
    let mut decoded = vec![0.0; columns];
    for row in 0..rows {
        let row_bytes = weights.len() / rows;
        dequantize_into(format, &weights[row * row_bytes..][..row_bytes], &mut decoded)?;
        for (x, out) in x.chunks(x_stride).zip(out.chunks_mut(out_stride)) {
            let terms = decoded.iter().zip(x).map(|(&w, &x)| f64::from(w) * f64::from(x));
            out[row] = terms.chain(bias.get(row).map(|&bias| bias.into())).sum::<f64>() as f32;
        }
    }
    Ok(())
}
