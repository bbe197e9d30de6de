//! Decoding, quantizing and products. Weights are random bytes, and so are their codebook indices.

use half::f16;

use super::super::coverage::sweep;
use super::{assert_within, cramped, hostile, mac, native, random_bytes, random_floats};
use crate::tuning::MatvecKnobs;
use crate::{
    Format, Matmul, MatmulBuffers, MatmulDesc, Matvec, MatvecDesc, MatvecOptions, Quantize,
    QuantizeBuffers, QuantizeDesc, sample,
};

fn matrix(format: Format, rows: u32, columns: u32) -> Vec<u8> {
    random_bytes(1, format.bytes_for((rows * columns).into()).unwrap() as usize)
}

/// Row lengths in elements. They end at different places in a word, where the format lets them.
fn widths(format: Format) -> [u32; 2] {
    if format.is_quantized() {
        [3, 4].map(|blocks| blocks * format.block_len())
    } else {
        [131, 136]
    }
}

#[test]
fn decoding_stays_in_range() {
    let watched = cramped();
    for &format in Format::ALL {
        let lengths = if format.is_quantized() { [1, 4] } else { [3, 12] };
        assert_within(&watched, format.name(), |context| {
            for blocks in lengths {
                let bytes = matrix(format, blocks, format.block_len());
                context.dequantize_blocking::<f32>(format, &bytes).unwrap();
            }
        });
    }
}

#[test]
fn gathering_stays_in_range() {
    let watched = cramped();
    for &format in sweep(8, Format::ALL) {
        assert_within(&watched, format.name(), |context| {
            for columns in widths(format) {
                let bytes = matrix(format, 301, columns);
                context.gather_blocking::<f16>(format, &bytes, columns, &hostile(301)).unwrap();
            }
        });
    }
}

#[test]
fn quantizing_stays_in_range() {
    let (watched, indices) = (cramped(), hostile(301));
    let rows = indices.len() as u32;
    let cases = Format::CACHE.iter().flat_map(|&format| {
        widths(format).into_iter().zip([true, false]).map(move |case| (format, case))
    });
    for (format, (columns, indexed)) in sweep(5, cases) {
        let desc = QuantizeDesc {
            destination_rows: 301,
            indexed,
            ..QuantizeDesc::new(format, rows, columns)
        };
        assert_within(&watched, &format!("{desc:?}"), |context| {
            let plan = Quantize::plan(context, desc).unwrap();
            let buffers = QuantizeBuffers {
                source: context.upload(&random_floats(2, (rows * columns) as usize), 4).unwrap(),
                destination: context.allocate(plan.destination_bytes(), 2).unwrap(),
                indices: indexed.then(|| context.upload(&indices, 4).unwrap()),
            };
            let bound = plan.bind(buffers).unwrap();
            for first_row in [0, 1, 301 - rows] {
                context.run_blocking(|pass| bound.record(pass, first_row, rows)).unwrap();
            }
        });
    }
}

#[test]
fn products_stay_in_range() {
    let devices = [mac(), native(), cramped()];
    // A Mac's kernels take each format twice, and the other two take turns with the shapes, in integers.
    let cases = Format::ALL.iter().enumerate().flat_map(|(index, &format)| {
        let [odd, even] = widths(format);
        [(0, 37, odd, 1), (0, 7, even, 3), (1 + index % 2, 37, odd, 3), (2 - index % 2, 7, even, 1)]
            .map(|case| (format, case))
    });
    for (format, (device, rows, columns, vectors)) in sweep(21, cases) {
        let (weights, len) = (matrix(format, rows, columns), (vectors * columns) as usize);
        assert_within(
            &devices[device],
            &format!("{format} {rows}x{columns} by {vectors}"),
            |context| {
                let desc = MatvecDesc { vectors, ..MatvecDesc::new(format, rows, columns) };
                let integer_dots = Some((device > 0 && format.is_quantized()).into());
                let knobs = MatvecKnobs { integer_dots, ..MatvecKnobs::default() };
                let plan = Matvec::plan_with(context, desc, &MatvecOptions { knobs }).unwrap();
                for x in [sample::normal(2, len, 1.0), random_floats(2, len)] {
                    plan.run_blocking(&weights, &x).unwrap();
                }
            },
        );
    }
}

#[test]
fn products_of_many_tokens_stay_in_range() {
    // A Mac multiplies in f32. The device's own kernels pack the tokens for its matrices, if it has any.
    let devices = [mac(), native(), cramped()];
    let formats = [Format::Q5_0, Format::IQ2_XS, Format::F16];
    for (format, watched) in sweep(3, formats).flat_map(|f| devices.iter().map(move |d| (f, d))) {
        // A real GPU needs more rows to reach its larger tiles.
        let (rows, counts) = match watched.context.capabilities().software {
            true => (331, &[3, 301][..]),
            false => (4301, &[1, 3, 17, 37, 100, 301][..]),
        };
        let columns = (3 * format.block_len()).max(72);
        let desc = MatmulDesc {
            x_stride: Some(columns + 4),
            out_stride: Some(rows + 1),
            bias: true,
            accumulate: true,
            ..MatmulDesc::new(format, rows, columns, 301)
        };
        assert_within(watched, &format!("{desc:?}"), |context| {
            let plan = Matmul::plan(context, &desc).unwrap();
            let floats = |len: u32| context.upload(&random_floats(2, len as usize), 4).unwrap();
            let buffers = MatmulBuffers {
                weights: context.upload(&matrix(format, rows, columns), 1).unwrap(),
                x: floats(300 * (columns + 4) + columns),
                bias: floats(rows),
                out: context.allocate(plan.out_bytes(), 4).unwrap(),
            };
            let bound = plan.bind(&buffers).unwrap();
            for &count in counts {
                context.run_blocking(|pass| bound.record(pass, count)).unwrap();
            }
        });
    }
}
