//! The cells of `matmul`: the peers' grid, a set of shapes off it, or the shape that the flags give.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use wgquant::Format::{self, *};
use wgquant::MatmulDesc;
use wgquant::measure::Workload;

use super::cell::{Cell, given_or};
use super::weights::{Args, COLUMNS, ROWS};

/// A matrix's format, rows and columns, and the token counts of its cells.
type Matrix<'a> = (Format, u32, u32, &'a [u32]);

const FORMATS: [Format; 11] =
    [Q4_0, Q8_0, Q2_K, Q4_K, Q5_K, Q6_K, IQ2_XS, IQ3_S, IQ4_XS, MXFP4, F16];
const TOKENS: &[u32] = &[4, 8, 32, 128, 512];
/// The grid's other shapes, which have fewer formats and other token counts.
const OTHER_SHAPES: [(u32, u32); 4] = [(2048, 2048), (1024, 3072), (8192, 2048), (4096, 14336)];

const UNEVEN: &[u32] = &[3, 17, 100, 2000];
/// Layers of Llama 3 8B, Qwen2.5 0.5B and 14B and gpt-oss, and two vocabularies.
const OFF_GRID: [Matrix<'_>; 8] = [
    (Q4_K, ROWS, COLUMNS, UNEVEN),
    (Q5_0, 4864, 896, UNEVEN),
    (Q8_0, 896, 4864, UNEVEN),
    (MXFP4, 2880, 2880, UNEVEN),
    (Q4_K, 13824, 5120, UNEVEN),
    (Q6_K, 5120, 13824, UNEVEN),
    (Q8_0, 151_936, 896, &[1, 17, 100]),
    (Q6_K, 128_256, 4096, &[1, 17, 100]),
];

/// The peers' grid, with the formats, the shape and the token counts that the flags give in place of its own.
fn grid<'a>(args: &'a Args, formats: &[Format]) -> Vec<Matrix<'a>> {
    let (rows, columns, tokens) = (args.rows, args.columns, given_or(&args.tokens, TOKENS));
    let main = args.formats(formats, &FORMATS).into_iter();
    let mut matrices = Vec::from_iter(main.map(|format| (format, rows, columns, tokens)));
    if (rows, columns) == (ROWS, COLUMNS) {
        let tokens = given_or(&args.tokens, &[1, 8, 32, 512]);
        for &format in given_or(formats, &[Q4_K, Q8_0]) {
            matrices.extend(OTHER_SHAPES.map(|(rows, columns)| (format, rows, columns, tokens)));
        }
    }
    matrices
}

pub fn cells(args: &Args, formats: &[Format], off_grid: bool) -> Result<Vec<Cell>> {
    let matrices = if off_grid { OFF_GRID.to_vec() } else { grid(args, formats) };
    let mut cells = Vec::new();
    for (format, rows, columns, counts) in matrices {
        let desc = |tokens| MatmulDesc::new(format, rows, columns, tokens);
        // The plan for the most tokens has the kernels of the others, so one thread compiles them.
        let (largest, taken) =
            (desc(counts.iter().copied().fold(1, u32::max)), Arc::new(AtomicBool::new(false)));
        for &tokens in counts {
            let mut cell = Cell::new(&format!("{format}/{rows}x{columns}/{tokens}"), desc(tokens))?;
            let taken = taken.clone();
            cell.prepare = Some(Box::new(move |context| {
                if !taken.swap(true, Ordering::Relaxed) {
                    largest.prepare(context);
                }
            }));
            cells.push(cell);
        }
    }
    Ok(cells)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_grid_has_the_peers_cells() {
        let peers = std::fs::read_to_string("benches/peers/h100-matmul.csv").unwrap();
        let theirs = peers.lines().skip(1).map(|line| line.split(',').nth(2).unwrap().to_owned());
        let args = Args { rows: ROWS, columns: COLUMNS, vectors: 1, tokens: Vec::new() };
        let ours = cells(&args, &[], false).unwrap().into_iter().map(|cell| cell.name);
        assert_eq!(BTreeSet::from_iter(ours), BTreeSet::from_iter(theirs));
        assert!(cells(&args, &[], true).unwrap().len() >= 20);
    }
}
