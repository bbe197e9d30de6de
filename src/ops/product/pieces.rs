//! Checking a product's operands, and cutting it into pieces that each fit one binding of every operand.

use std::ops::Range;

use super::{Params, Product, Tile};
use crate::error::ensure;
use crate::gpu::{Dispatch, Kernel, Window};
use crate::ops::rows::{Rows, cut};
use crate::{Capabilities, Context, Region, Result};

pub(in crate::ops) struct Operands<'a> {
    pub weights: &'a Region,
    pub x: &'a Region,
    /// Empty if the product has none.
    pub bias: &'a Region,
    pub out: &'a Region,
    /// What to bind to `w_lattice`.
    pub lattice: &'a Option<Window>,
}

/// Some rows times some vectors.
#[derive(Clone)]
pub(in crate::ops) struct Piece {
    pub rows: u32,
    pub vectors: Range<u32>,
    pub params: Params,
    pub x: Window,
    weights: Window,
    bias: Option<Window>,
    out: Window,
    lattice: Option<Window>,
}

impl Product {
    /// The pieces, in the order of their vectors, and each with at most `most_vectors`. Every one of
    /// `tiles` can cover a piece in one dispatch.
    pub(in crate::ops) fn pieces(
        &self,
        capabilities: &Capabilities,
        operands: &Operands<'_>,
        tiles: &[Tile],
        most_vectors: u32,
    ) -> Result<Vec<Piece>> {
        let rows =
            |what, region, len, alignment| Rows::packed(capabilities, what, region, len, alignment);
        let x_alignment = tiles.iter().map(|tile| 4 * tile.run.len().min(4)).max().unwrap_or(4);
        let weights = rows(
            "the weights",
            operands.weights,
            self.row_bytes().into(),
            self.weights_alignment(),
        );
        let x = rows("x", operands.x, 4 * u64::from(self.columns), x_alignment);
        let x = Rows { stride: 4 * u64::from(self.x_stride), ..x };
        let bias = rows("the bias", operands.bias, 4, 4);
        let out = rows("the output", operands.out, 4, 4);
        weights.check(self.rows)?;
        x.check(self.vectors)?;
        ensure(self.bias || operands.bias.is_empty(), bias.what, "given", "the plan takes none")?;
        bias.check(if self.bias { self.rows } else { 0 })?;
        out.region.check(out.what, self.out_bytes(), 4)?;
        out.check_apart([weights, x, bias])?;

        let whole_out =
            Rows { len: 4 * u64::from(self.rows), stride: 4 * u64::from(self.out_stride), ..out };
        let (mut pieces, mut first) = (Vec::new(), 0);
        while first < self.vectors && self.rows > 0 {
            // A vector whose output spans bindings is multiplied by itself, a range of rows at a time.
            let most = u64::from(most_vectors.min(self.vectors - first));
            let vectors =
                first..first + x.fit(first).min(whole_out.fit(first)).clamp(1, most) as u32;
            let (count, x) = (vectors.end - first, x.window(&vectors)?);
            let rest = operands.out.slice(u64::from(first) * whole_out.stride..u64::MAX);
            let out = Rows { region: &rest, ..out };
            let in_grid = |tile: &Tile| {
                capabilities.max_workgroups() / tile.workgroups(1, count) * u64::from(tile.rows)
            };
            let most_rows = tiles.iter().map(in_grid).min().unwrap_or(0);
            let by_row = [weights, out].into_iter().chain(self.bias.then_some(bias));
            for rows in cut(by_row, self.rows, most_rows)? {
                let weights = weights.window(&rows)?;
                let bias = self.bias.then(|| bias.window(&rows)).transpose()?;
                let out = out.window(&(rows.start..(count - 1) * self.out_stride + rows.end))?;
                let params = Params {
                    rows: rows.len() as u32,
                    vectors: count,
                    weights_skip: weights.skip,
                    x_skip: x.skip,
                    bias_skip: bias.as_ref().map_or(0, |bias| bias.skip),
                    output_skip: out.skip,
                    x_stride: self.x_stride,
                    output_stride: self.out_stride,
                };
                let (vectors, x, lattice) = (vectors.clone(), x.clone(), operands.lattice.clone());
                pieces.push(Piece {
                    rows: params.rows,
                    vectors,
                    params,
                    x,
                    weights,
                    bias,
                    out,
                    lattice,
                });
            }
            first = vectors.end;
        }
        Ok(pieces)
    }
}

impl Piece {
    /// Binds it to any product's kernel. Those name the same operand differently where they use it differently.
    pub fn bind(&self, context: &Context, kernel: &Kernel) -> Result<Dispatch> {
        context
            .bind(kernel)
            .params(&self.params)
            .storage("weights", &self.weights)
            .storage("w_data", &self.weights)
            .storage("w_lattice", &self.lattice)
            .storage("x", &self.x)
            .storage("packed", &self.x)
            .storage("bias", &self.bias)
            .storage("output", &self.out)
            .finish()
    }
}
