//! A matrix times any number of tokens.
//!
//! A kernel is compiled for each format and row length, so most tests share those of [`usual`].

use bytemuck::pod_collect_to_vec;
use wgquant::half::f16;
use wgquant::{
    Context, Error, Format, Matmul, MatmulBuffers, MatmulDesc, Tier, compare, cpu, sample,
};

use crate::support::fenced::Fenced;
use crate::support::{device, sweep};

const TOLERANCE: f64 = 1e-5;
const TOKENS: u32 = 300;
/// On an H100, these reach both matvec kernels and all four tiles of the matrix kernel.
const EVERY_STAGE: &[u32] = &[1, 3, 5, 17, 37, 100, TOKENS, 0];

fn is_software() -> bool {
    device::best().capabilities().software
}

/// A shape that is no multiple of a tile or of a step, with enough rows to keep every core busy.
fn usual(format: Format) -> MatmulDesc {
    let (rows, columns) = if is_software() { (131, 288u32) } else { (4301, 544) };
    MatmulDesc::new(format, rows, columns.next_multiple_of(format.block_len()), TOKENS)
}

/// A software driver takes seconds to compile each stage that runs, so it gets only the last.
fn usual_counts() -> &'static [u32] {
    if is_software() { &[TOKENS] } else { EVERY_STAGE }
}

#[derive(Clone)]
struct Case {
    desc: MatmulDesc,
    weights: Vec<u8>,
    x: Vec<f32>,
    bias: Vec<f32>,
}

impl Case {
    /// What lies between the tokens' inputs is NaN.
    fn random(desc: MatmulDesc) -> Self {
        let MatmulDesc { format, rows, columns, tokens, .. } = desc;
        let stride = desc.x_stride.unwrap_or(columns);
        let mut x = sample::normal(2, ((tokens - 1) * stride + columns) as usize, 1.0);
        x.chunks_mut(stride as usize).for_each(|x| x[columns as usize..].fill(f32::NAN));
        let weights = sample::blocks(format, 1, u64::from(rows) * u64::from(columns)).unwrap();
        let bias = sample::normal(3, if desc.bias { rows as usize } else { 0 }, 30.0);
        Self { desc, weights, x, bias }
    }

    /// With `change(token, column, value)` for each input.
    fn with_x(&self, change: impl Fn(usize, usize, f32) -> f32) -> Self {
        let columns = self.desc.columns as usize;
        let x = self.x.iter().enumerate().map(|(i, &x)| change(i / columns, i % columns, x));
        Self { x: x.collect(), ..self.clone() }
    }

    fn blocks(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.weights.chunks_mut(self.desc.format.block_bytes() as usize)
    }

    /// Binds once on each of `contexts`, between fences, and records each of `counts`. Gives the outputs'
    /// bits, once they have matched the reference.
    #[track_caller]
    fn check<'a>(
        &self,
        contexts: impl IntoIterator<Item = &'a Context>,
        counts: &[u32],
    ) -> Vec<Vec<u32>> {
        let Self { desc, weights, x, bias } = self;
        let mut expected = cpu::matmul(desc, weights, x, bias).unwrap();
        let mut before = vec![f32::from_bits(u32::MAX); expected.len()];
        if desc.accumulate {
            before = sample::normal(9, expected.len(), 30.0);
            expected.iter_mut().zip(&before).for_each(|(sum, before)| *sum += before);
        }
        let mut outputs = Vec::new();
        for context in contexts {
            let out = Fenced::new(context, &before, 4);
            let x_stride = desc.x_stride.unwrap_or(desc.columns) as usize;
            let buffers = MatmulBuffers {
                weights: Fenced::new(context, weights, weights.len() / desc.rows as usize).region,
                x: Fenced::new(context, x, 4 * x_stride).region,
                bias: Fenced::new(context, bias, 4).region,
                out: out.region.clone(),
            };
            let bound = Matmul::plan(context, desc).unwrap().bind(&buffers).unwrap();
            for &count in counts {
                context.write(&out.region, &before).unwrap();
                context.run_blocking(|pass| bound.record(pass, count)).unwrap();
                let found = pod_collect_to_vec(&out.read());
                let fault = fault(desc, count, &found, &expected, &before);
                assert_eq!(fault, None, "{context:?}, {desc:?}, {count} tokens");
                outputs.push(pod_collect_to_vec(&found));
            }
        }
        outputs
    }

    #[track_caller]
    fn check_usual(&self) -> Vec<Vec<u32>> {
        self.check(device::tiers(), usual_counts())
    }
}

/// What is wrong with the output for `count` tokens. It is non-finite just where the reference is, and
/// all that is no result of theirs is as `before`.
fn fault(
    desc: &MatmulDesc,
    count: u32,
    found: &[f32],
    expected: &[f32],
    before: &[f32],
) -> Option<String> {
    let (rows, stride) = (desc.rows as usize, desc.out_stride.unwrap_or(desc.rows) as usize);
    let mut results = (Vec::new(), Vec::new());
    for (i, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        if i / stride >= count as usize || i % stride >= rows {
            if found.to_bits() != before[i].to_bits() {
                return Some(format!("element {i} changed to {found}"));
            }
        } else {
            let neither = !found.is_finite() && !expected.is_finite();
            results.extend([if neither { (0.0, 0.0) } else { (found, expected) }]);
        }
    }
    let comparison = compare(&results.0, &results.1, rows).unwrap();
    (!comparison.within(TOLERANCE)).then(|| comparison.to_string())
}

#[test]
fn every_format_multiplies() {
    for &format in sweep(16, Format::ALL) {
        if !is_software() {
            Case::random(usual(format)).check_usual();
            continue;
        }
        for context in device::tiers() {
            // The smallest tile with matrices compiles in less than half the time.
            let tokens = if context.capabilities().tier == Tier::Matrices { 7 } else { TOKENS };
            Case::random(MatmulDesc { tokens, ..usual(format) }).check([context], &[tokens]);
        }
    }
}

#[test]
fn one_binding_serves_every_token_count_with_the_same_bits_every_time() {
    let case = Case::random(usual(Format::Q4_0));
    let outputs = || case.check(device::all_tiers(), EVERY_STAGE);
    assert!(outputs() == outputs());
}

#[test]
fn more_tokens_than_one_dispatch_takes_multiply() {
    // Without matrices, so many also get the largest tile.
    let case = Case::random(MatmulDesc { tokens: 1100, ..usual(Format::Q4_0) });
    case.check(device::ends(), &[1100, 1025]);
}

#[test]
fn strides_a_bias_and_accumulating_combine() {
    for (bias, accumulate) in sweep(3, [(true, true), (true, false), (false, true)]) {
        let usual = usual(Format::Q4_0);
        let (x_stride, out_stride) = (Some(usual.columns + 12), Some(usual.rows + 6));
        let case = Case::random(MatmulDesc { x_stride, out_stride, bias, accumulate, ..usual });
        case.check(device::ends(), &[&[1, 3], usual_counts()].concat());
    }
}

#[test]
fn plain_rows_of_any_length_multiply() {
    let formats = Format::ALL.iter().filter(|format| !format.is_quantized());
    for (&format, columns) in sweep(2, formats.zip([131, 1, 12, 8])) {
        let x_stride = Some(columns + if columns % 4 == 0 { 4 } else { 1 });
        let case = Case::random(MatmulDesc { columns, x_stride, ..usual(format) });
        case.check([device::best()], &[1, TOKENS]);
    }
}

#[test]
fn outliers_leave_the_rest_accurate_also_where_they_meet_zero_weights() {
    let ordinary = Case::random(usual(Format::Q4_0));
    let mut case =
        ordinary.with_x(|_, column, x| if column % 128 == 0 { 1000.3f32.copysign(x) } else { x });
    case.check_usual();
    // The code 8 is a zero.
    case.blocks().for_each(|block| block[2] = block[2] & 0xF0 | 8);
    case.check_usual();
}

#[test]
fn tokens_of_any_magnitude_multiply_side_by_side() {
    let magnitudes = [1.0, 1e6, 1e-32, 0.0, 1e33, 1e-7, 7e4];
    for format in [Format::Q4_0, Format::F32] {
        let case = Case::random(usual(format));
        case.with_x(|token, _, x| x * magnitudes[token % magnitudes.len()]).check_usual();
        case.with_x(|token, column, x| if column == token { 1e6 } else { x }).check_usual();
    }
}

#[test]
fn weights_far_outside_the_range_of_f16_multiply() {
    for format in sweep(2, [Format::F32, Format::BF16, Format::Q8_K]) {
        for factor in [1e-20, 1e-6, 1e5, 1e20] {
            let mut case = Case::random(usual(format));
            // Each block starts with an f32 or with its upper half.
            let len = format.block_bytes().min(4) as usize;
            for block in case.blocks() {
                let mut bytes = [0; 4];
                bytes[4 - len..].copy_from_slice(&block[..len]);
                let scaled = (f32::from_le_bytes(bytes) * factor).to_le_bytes();
                block[..len].copy_from_slice(&scaled[4 - len..]);
            }
            case.check_usual();
        }
    }
    for factor in [1e-6, 1e-3, 5e4, 2.5e5] {
        let mut case = Case::random(usual(Format::Q4_0));
        for block in case.blocks() {
            let scale = f16::from_le_bytes([block[0], block[1]]).to_f32() * factor;
            block[..2].copy_from_slice(&f16::from_f32(scale).to_le_bytes());
        }
        case.check_usual();
    }
}

#[test]
fn a_nan_or_an_infinity_reaches_just_its_own_token_or_row() {
    for format in [Format::Q4_0, Format::F32] {
        let ordinary = Case::random(usual(format));
        let (rows, last) = (ordinary.desc.rows as usize, ordinary.desc.columns as usize - 1);
        for fault in [f32::NAN, f32::from_bits(u32::MAX), f32::INFINITY, f32::NEG_INFINITY] {
            let faults = [(2, 5), (16, last), (TOKENS as usize - 1, 0)];
            let mut case =
                ordinary.with_x(
                    |token, column, x| if faults.contains(&(token, column)) { fault } else { x },
                );
            // The first block of the matrix and the last: a scale, or a plain element.
            let scale = if format.is_quantized() { Format::F16 } else { format };
            let bytes = cpu::quantize(scale, &[fault]).unwrap();
            for start in [0, case.weights.len() - format.block_bytes() as usize] {
                case.weights[start..][..bytes.len()].copy_from_slice(&bytes);
            }
            let expected = cpu::matmul(&case.desc, &case.weights, &case.x, &[]).unwrap();
            let finite = expected.iter().filter(|value| value.is_finite()).count();
            assert_eq!(finite, (rows - 2) * (TOKENS as usize - 3));
            case.check_usual();
        }
    }
}

#[test]
fn operands_may_span_bindings_buffers_and_grid_axes() {
    let usual = MatmulDesc { bias: true, accumulate: true, ..usual(Format::Q4_0) };
    // The weights exceed a buffer, then the tokens do, and then one token's output exceeds a binding.
    for (rows, tokens) in [(1801, 21), (37, TOKENS), (17_001, 2)] {
        let case = Case::random(MatmulDesc { rows, tokens, ..usual });
        case.check([device::cramped()], &[tokens, tokens / 2]);
    }
}

#[test]
fn bad_input_is_a_typed_error() {
    let context = device::portable();
    let good = MatmulDesc::new(Format::Q4_0, 2, 32, 2);
    let refusal = |desc| Matmul::plan(context, &desc).unwrap_err();
    for desc in [
        MatmulDesc { tokens: 0, ..good },
        MatmulDesc { tokens: (1 << 20) + 1, ..good },
        MatmulDesc { columns: 0, ..good },
        MatmulDesc { x_stride: Some(28), ..good },
        MatmulDesc { out_stride: Some(1), ..good },
    ] {
        assert!(matches!(refusal(desc), Error::OutOfRange { .. }), "{desc:?}");
    }
    assert!(matches!(refusal(MatmulDesc { columns: 48, ..good }), Error::PartialBlock { .. }));
    assert!(matches!(
        refusal(MatmulDesc { x_stride: Some(34), ..good }),
        Error::NotMultiple { .. }
    ));

    let bytes = |len| context.allocate(len, 1).unwrap();
    let buffers =
        |[weights, x, out]: [u64; 3]| MatmulBuffers::new(bytes(weights), bytes(x), bytes(out));
    let bind = |desc, buffers: &MatmulBuffers| Matmul::plan(context, &desc).unwrap().bind(buffers);
    for lengths in [[35, 256, 16], [36, 252, 16], [36, 256, 12]] {
        assert!(
            matches!(bind(good, &buffers(lengths)), Err(Error::TooShort { .. })),
            "{lengths:?}"
        );
    }
    let whole = buffers([36, 256, 16]);
    assert!(matches!(bind(MatmulDesc { bias: true, ..good }, &whole), Err(Error::TooShort { .. })));
    let unwanted = bind(good, &MatmulBuffers { bias: bytes(8), ..whole.clone() }).unwrap_err();
    assert!(unwanted.to_string().contains("the plan takes none"), "{unwanted}");
    let aliased = MatmulBuffers { out: whole.x.clone(), ..whole.clone() };
    assert!(matches!(bind(good, &aliased), Err(Error::Aliased { .. })));
    let bound = bind(good, &whole).unwrap();
    let recorded = context.run_blocking(|pass| bound.record(pass, 3));
    assert!(matches!(recorded, Err(Error::OutOfRange { .. })));

    let desc = MatmulDesc { bias: true, ..MatmulDesc::new(Format::F8_E4M3, 1, 2, 2) };
    let product = |x: &[f32], bias: &[f32]| context.matmul_blocking(&desc, &[0x40; 2], x, bias);
    assert!(matches!(product(&[1.0; 3], &[1.0]), Err(Error::WrongLength { .. })));
    assert!(matches!(product(&[1.0; 4], &[]), Err(Error::WrongLength { .. })));
    assert_eq!(product(&[1.0, 2.0, 3.0, 4.0], &[0.5]), Ok(vec![6.5, 14.5]));
}
