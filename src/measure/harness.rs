//! What a workload is, and the harness that checks and times one.

use super::inputs::rotation;
use super::timer::{Timer, Timing};
use crate::tuning::Choice;
use crate::{Comparison, Context, Error, Format, Region, Result, compare, cpu};

/// An operation of one shape, with random inputs and the CPU reference's output for them.
///
/// The descriptors of dequantization, quantizing and the products are workloads as they are.
pub trait Workload {
    /// The highest NMSE that passes, for the whole and for each row.
    const TOLERANCE: f64;

    /// The bytes that one call must move. It fails if the shape is not valid.
    fn bytes(&self) -> Result<u64>;

    /// The calls in a timed chain, unless there are more inputs than that to rotate over.
    fn chain(&self) -> u32 {
        64
    }

    /// Does the CPU's slow part of [`Timer::measure`] ahead of time, on any thread, so that the
    /// GPU does not idle between workloads. Errors are left for `measure` to report.
    fn prepare(&self, _context: &Context) {}

    /// Makes the inputs, binds them, and has `harness` check and time the calls.
    fn run(&self, harness: &Harness<'_>) -> impl Future<Output = Result<Measured>>;
}

/// The result of an operation that ran.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measured {
    /// The output against the CPU reference.
    pub comparison: Comparison,
    /// Attention's configuration.
    pub choice: Option<Choice>,
    /// What one call costs.
    pub timing: Timing,
    /// The bytes that one call must move.
    pub bytes: u64,
}

impl Timer {
    /// Checks part of `workload`'s output against the CPU reference, and only then times it, with
    /// more inputs than the GPU's cache holds. A wrong output is an [`Error::WrongResult`].
    ///
    /// ```no_run
    /// use wgquant::{Context, Format, MatvecDesc, measure::Timer};
    /// # async fn example(context: &Context) -> wgquant::Result<()> {
    ///
    /// let workload = MatvecDesc::new(Format::Q4_K, 14336, 4096);
    /// let measured = Timer::default().measure(context, &workload).await?;
    /// println!("{:.0} GB/s", measured.timing.gb_per_s(measured.bytes));
    /// # Ok(()) }
    /// ```
    pub async fn measure(&self, context: &Context, workload: &impl Workload) -> Result<Measured> {
        workload.run(&Harness { context, timer: self, purpose: Purpose::Benchmark }).await
    }
}

/// Why a workload is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// There is one input, in which nothing repeats, and the whole output is compared.
    Check,
    /// Inputs rotate and repeat a pattern. Both ends of the output are compared, and must be right.
    Benchmark,
}

/// The device and the timer that a [`Workload`] runs on.
#[derive(Debug)]
pub struct Harness<'a> {
    pub(super) context: &'a Context,
    pub(super) timer: &'a Timer,
    pub(super) purpose: Purpose,
}

impl Harness<'_> {
    /// How many distinct inputs of `bytes` a chain rotates over.
    pub(super) fn rotation(&self, bytes: u64) -> u32 {
        match self.purpose {
            Purpose::Check => 1,
            Purpose::Benchmark => rotation(self.context, bytes),
        }
    }

    /// Runs the first of `calls` and compares its output. Then times chains that rotate over them.
    pub(super) async fn measure<W: Workload, C>(
        &self,
        workload: &W,
        calls: &[C],
        expected: &Expected,
        record: impl Fn(&C, &mut wgpu::ComputePass<'_>) -> Result<()>,
    ) -> Result<Measured> {
        self.context.run(|pass| record(&calls[0], pass)).await?;
        let comparison = expected.compare(self.context).await?;
        if self.purpose == Purpose::Benchmark && !comparison.within(W::TOLERANCE) {
            return Err(Error::WrongResult(comparison.to_string()));
        }
        let chain = workload.chain().max(calls.len() as u32);
        let timing = self.timer.time(self.context, chain, |pass, index| {
            record(&calls[index as usize % calls.len()], pass)
        });
        Ok(Measured { comparison, choice: None, timing: timing.await?, bytes: workload.bytes()? })
    }
}

/// Parts of an operation's outputs, and the values that belong there.
pub(super) struct Expected {
    parts: Vec<(Region, Format)>,
    values: Vec<f32>,
    row_len: usize,
}

impl Expected {
    /// Nothing yet. The tolerance will apply to every `row_len` values.
    pub fn new(row_len: usize) -> Self {
        Self { parts: Vec::new(), values: Vec::new(), row_len }
    }

    /// Expects `values` in `output`, which is in `format`, from its element `first` on.
    pub fn add(
        &mut self,
        output: &Region,
        format: Format,
        first: u64,
        values: &[f32],
    ) -> Result<()> {
        let bytes = format.bytes_for(first)?..format.bytes_for(first + values.len() as u64)?;
        self.parts.push((output.slice(bytes), format));
        self.values.extend(values);
        Ok(())
    }

    /// Reads the parts back, and compares them.
    pub async fn compare(&self, context: &Context) -> Result<Comparison> {
        let mut found = Vec::with_capacity(self.values.len());
        for (region, format) in &self.parts {
            found.extend(cpu::dequantize(*format, &context.download(region).await?)?);
        }
        compare(&found, &self.values, self.row_len)
    }
}

/// What `values` become when they are stored in `format`.
pub(super) fn rounded(format: Format, values: &[f32]) -> Result<Vec<f32>> {
    cpu::dequantize(format, &cpu::quantize(format, values)?)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Calls that do nothing, so that the output stays zeros where this value is expected.
    struct Idle(f32);

    impl Workload for Idle {
        const TOLERANCE: f64 = 1e-5;

        fn bytes(&self) -> Result<u64> {
            Ok(4)
        }

        async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
            let mut expected = Expected::new(1);
            expected.add(&harness.context.allocate(4, 4)?, Format::F32, 0, &[self.0])?;
            harness.measure(self, &[()], &expected, |(), _| Ok(())).await
        }
    }

    #[test]
    fn a_benchmark_refuses_to_time_a_wrong_output() {
        let context = Context::open_blocking(&crate::Options::portable()).unwrap();
        let timer = Timer { warm_up: Duration::ZERO, ..Timer::default() };
        let measure = |value| pollster::block_on(timer.measure(&context, &Idle(value)));
        assert!(measure(0.0).is_ok());
        assert!(matches!(measure(1.0), Err(Error::WrongResult(_))));
    }
}
