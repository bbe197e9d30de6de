//! Operands at any offset, of any length and cut anywhere, with any indices in them.

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use fastrand::Rng;
use wgquant::{
    Attention, AttentionBuffers, AttentionData, AttentionDesc, Context, Dequantize,
    DequantizeBuffers, DequantizeDesc, Format, MaskDesc, Matmul, MatmulBuffers, MatmulDesc, Matvec,
    MatvecBuffers, MatvecDesc, Paging, PlanOptions, Quantize, QuantizeBuffers, QuantizeDesc,
    Region, Result, Strides, Visibility, compare, cpu, sample,
};

use super::{for_seeds, mostly, mostly_in};
use crate::support::device;
use crate::support::fenced::FILLER;

/// Bytes in an output's buffer: more than one binding of the cramped device.
const ROOM: usize = 100_000;

/// Some bytes in a buffer, with filler around them.
struct Operand {
    buffer: Region,
    start: usize,
    region: Region,
}

impl Operand {
    /// Now and then it is misaligned, too short, or in two slices that meet anywhere.
    fn new<T: Pod>(context: &Context, rng: &mut Rng, data: &[T]) -> Self {
        let data: &[u8] = cast_slice(data);
        let start = 32 * rng.usize(0..20) + mostly(rng, 0) as usize % 32;
        let contents = [&vec![FILLER; start], data, &[FILLER; 64]].concat();
        let buffer = context.upload(&contents, 1).unwrap();
        let len = (mostly(rng, u32::MAX) as usize).min(data.len());
        let cut = if rng.u32(0..4) == 0 { rng.usize(0..=len) >> 7 << rng.u32(0..8) } else { 0 };
        let slices = [start..start + cut, start + cut..start + len];
        let region = slices.iter().map(|s| buffer.slice(s.start as u64..s.end as u64)).collect();
        Self { buffer, start, region }
    }

    fn blank(context: &Context, rng: &mut Rng) -> Self {
        Self::new(context, rng, &vec![FILLER; ROOM])
    }

    /// The first `len` bytes. Panics if any other has changed.
    fn written<T: Pod>(&self, context: &Context, len: u64) -> Vec<T> {
        let mut bytes = context.download_blocking::<u8>(&self.buffer).unwrap();
        let written: Vec<_> = bytes.drain(self.start..self.start + len as usize).collect();
        assert!(bytes.iter().all(|byte| *byte == FILLER), "bytes outside the output changed");
        pod_collect_to_vec(&written)
    }
}

fn input<T: Pod>(context: &Context, rng: &mut Rng, data: &[T]) -> Region {
    Operand::new(context, rng, data).region
}

fn on_both_devices(rounds: u64, attempt: impl Fn(&Context, &mut Rng) -> Result<()>) {
    for context in [device::portable(), device::cramped()] {
        for_seeds(rounds, |rng| attempt(context, rng));
    }
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], row_len: u32) {
    let comparison = compare(found, expected, row_len.max(1) as usize).unwrap();
    assert!(comparison.within(1e-5), "{comparison}");
}

/// Multiples of `unit` in any order, zero among them, so that rows also overlap and repeat.
fn strides(rng: &mut Rng, unit: u64) -> Option<Strides> {
    let [row, head, sequence] = [0..4, 0..300, 0..300]
        .map(|usual| unit * u64::from(mostly_in(rng, usual)) + u64::from(rng.u32(0..100) == 0));
    rng.bool().then_some(Strides { row, head, sequence })
}

#[test]
fn attention() {
    let q = sample::normal(1, 50_000, 2.0);
    let k = sample::blocks(Format::Q8_0, 2, 32 * 5000).unwrap();
    let mask = pod_collect_to_vec(&sample::blocks(Format::F16, 3, 20_000).unwrap());
    let knobs = "kernel=vec q=2 heads=2 threads=32".parse().unwrap();
    on_both_devices(400, |context, rng| {
        let paged = rng.bool();
        let desc = AttentionDesc {
            queries: mostly_in(rng, 1..6),
            sequences: mostly_in(rng, 1..3),
            v_format: None,
            visibility: Visibility::Window(mostly_in(rng, 1..400)),
            mask: Some(MaskDesc { strides: strides(rng, 2), ..MaskDesc::default() }),
            lengths: true,
            paging: paged.then(|| Paging { page_len: 8 * rng.u32(1..4), pages: rng.u32(1..40) }),
            q_strides: strides(rng, 16),
            k_strides: strides(rng, 34),
            // An odd key count keeps the mask's alignment, and so the kernel, the same.
            ..AttentionDesc::new(2 * rng.u32(1..4), 2, 32, rng.u32(1..700) | 1, Format::Q8_0)
        };
        let plan = Attention::plan_with(context, &desc, &PlanOptions { knobs, min_keys: 0 })?;
        let keys = mostly_in(rng, 0..desc.keys + 1);
        let sequences = desc.sequences.min(40);
        let lengths: Vec<_> = (0..sequences).map(|_| mostly_in(rng, 0..800)).collect();
        let entries = desc.paging.map_or(0, |paging| desc.keys.div_ceil(paging.page_len));
        let pages: Vec<_> = (0..entries * sequences).map(|_| mostly_in(rng, 0..30)).collect();
        let out = Operand::blank(context, rng);
        let bound = plan.bind(&AttentionBuffers {
            q: input(context, rng, &q),
            k: input(context, rng, &k),
            mask: input(context, rng, &mask),
            lengths: input(context, rng, &lengths),
            pages: input(context, rng, &pages),
            out: out.region.clone(),
            ..AttentionBuffers::default()
        })?;
        context.run_blocking(|pass| bound.record(pass, keys))?;

        let lengths = &Vec::from_iter(lengths.iter().map(|len| keys.min(*len)));
        let (q, k, mask, pages) = (&q, &k, &mask, &pages);
        let data = AttentionData { q, k, mask, lengths, pages, ..AttentionData::default() };
        let expected = cpu::attention(&desc, &data).unwrap().values;
        assert_close(&out.written(context, 4 * expected.len() as u64), &expected, 32);
        Ok(())
    });
}

#[test]
fn gathering() {
    let blocks = sample::blocks(Format::Q5_0, 1, 32 * 4000).unwrap();
    let values = cpu::dequantize(Format::Q5_0, &blocks).unwrap();
    on_both_devices(200, |context, rng| {
        let columns = 32 * rng.u32(1..4);
        let (rows, columns) = (mostly_in(rng, 0..1400), mostly(rng, columns));
        let gather = Some(mostly_in(rng, 0..300));
        let desc = DequantizeDesc { gather, ..DequantizeDesc::new(Format::Q5_0, rows, columns) };
        let plan = Dequantize::plan(context, desc)?;
        let indices: Vec<_> = (0..300).map(|_| mostly_in(rng, 0..1400)).collect();
        let output = Operand::blank(context, rng);
        let bound = plan.bind(DequantizeBuffers {
            source: input(context, rng, &blocks),
            output: output.region.clone(),
            indices: Some(input(context, rng, &indices)),
        });
        context.run_blocking(|pass| bound.map(|bound| bound.record(pass)))?;

        let tensor: Vec<_> = values.chunks(columns as usize).take(rows as usize).collect();
        let found = output.written::<f32>(context, plan.output_bytes());
        for (found, index) in found.chunks(columns as usize).zip(indices) {
            match tensor.get(index as usize) {
                Some(row) => assert_eq!(found, *row),
                None => assert!(found.iter().all(|value| *value == 0.0)),
            }
        }
        Ok(())
    });
}

#[test]
fn scattering() {
    let values = sample::normal(1, 20_000, 1.0);
    let halves = cpu::quantize(Format::F16, &values).unwrap();
    on_both_devices(200, |context, rng| {
        let columns = mostly_in(rng, 1..60);
        let desc = QuantizeDesc {
            destination_rows: mostly_in(rng, 0..700),
            stride: Some(mostly_in(rng, 30..80).wrapping_mul(2) + u32::from(rng.u32(0..20) == 0)),
            indexed: true,
            ..QuantizeDesc::new(Format::F16, mostly_in(rng, 0..300), columns)
        };
        let plan = Quantize::plan(context, desc)?;
        let mut indices: Vec<_> = (0..700).chain(u32::MAX - 99..=u32::MAX).collect();
        rng.shuffle(&mut indices);
        let destination = Operand::blank(context, rng);
        let bound = plan.bind(QuantizeBuffers {
            source: input(context, rng, &values),
            destination: destination.region.clone(),
            indices: Some(input(context, rng, &indices)),
        })?;
        let (first_row, rows) = (mostly_in(rng, 0..99), mostly(rng, desc.source_rows));
        context.run_blocking(|pass| bound.record(pass, first_row, rows))?;

        let mut expected = vec![FILLER; plan.destination_bytes() as usize];
        for (row, index) in halves.chunks(2 * columns as usize).zip(&indices[..rows as usize]) {
            let place = first_row.saturating_add(*index);
            if place < desc.destination_rows {
                let start = place * desc.stride.unwrap();
                expected[start as usize..][..row.len()].copy_from_slice(row);
            }
        }
        assert!(destination.written::<u8>(context, plan.destination_bytes()) == expected);
        Ok(())
    });
}

#[test]
fn multiplying() {
    let weights = sample::blocks(Format::Q8_0, 1, 32 * 3000).unwrap();
    let x = sample::normal(2, 8 * 96, 1.0);
    on_both_devices(100, |context, rng| {
        let rows = rng.choice([0, 7, 250, 1000, 1001, u32::MAX]).unwrap();
        let columns = rng.choice([96, 96, 96, 96, 96, 0, 97, 1 << 31]).unwrap();
        let vectors = rng.choice([2, 2, 2, 2, 2, 2, 0, 9]).unwrap();
        let desc = MatvecDesc { vectors, ..MatvecDesc::new(Format::Q8_0, rows, columns) };
        let plan = Matvec::plan(context, desc)?;
        let output = Operand::blank(context, rng);
        let bound = plan.bind(MatvecBuffers {
            weights: input(context, rng, &weights),
            x: input(context, rng, &x),
            output: output.region.clone(),
        });
        context.run_blocking(|pass| bound.map(|bound| bound.record(pass)))?;

        let weights = &weights[..102 * rows as usize];
        let expected = cpu::matvec(Format::Q8_0, weights, rows, columns, &x[..2 * 96]).unwrap();
        assert_close(&output.written(context, plan.output_bytes()), &expected, rows);
        Ok(())
    });
}

#[test]
fn multiplying_tokens() {
    let weights = sample::blocks(Format::Q8_0, 1, 32 * 3000).unwrap();
    let (x, bias) = (sample::normal(2, 20_000, 1.0), sample::normal(3, 1000, 9.0));
    on_both_devices(100, |context, rng| {
        let (rows, tokens) = (mostly_in(rng, 16..300), mostly_in(rng, 4..80));
        let columns = if rng.u32(0..12) == 0 { rng.choice([0, 97, 1 << 31]).unwrap() } else { 96 };
        let x_stride = mostly_in(rng, 24..60).wrapping_mul(4);
        let out_stride = rows.wrapping_add(mostly_in(rng, 0..9));
        let desc = MatmulDesc {
            x_stride: Some(x_stride),
            out_stride: Some(out_stride),
            bias: true,
            ..MatmulDesc::new(Format::Q8_0, rows, columns, tokens)
        };
        let (plan, out) = (Matmul::plan(context, &desc)?, Operand::blank(context, rng));
        let bound = plan.bind(&MatmulBuffers {
            weights: input(context, rng, &weights),
            x: input(context, rng, &x),
            bias: input(context, rng, &bias),
            out: out.region.clone(),
        })?;
        let count = mostly_in(rng, 1..tokens + 1);
        context.run_blocking(|pass| bound.record(pass, count))?;

        let Some(last) = count.checked_sub(1) else {
            out.written::<f32>(context, 0);
            return Ok(());
        };
        let (rows, desc) = (rows as usize, MatmulDesc { tokens: count, ..desc });
        let x = &x[..(last * x_stride + columns) as usize];
        let expected = cpu::matmul(&desc, &weights[..102 * rows], x, &bias[..rows]).unwrap();
        let found = out.written::<f32>(context, 4 * expected.len() as u64);
        let [found, expected] =
            [&found, &expected].map(|out| out.chunks(out_stride.max(1) as usize));
        for (found, expected) in found.zip(expected) {
            assert_close(&found[..rows], &expected[..rows], desc.rows);
            assert!(found[rows..].iter().all(|between| between.to_bits() == u32::MAX));
        }
        Ok(())
    });
}
