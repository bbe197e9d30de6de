//! The self-check: every operation on sample data, against the CPU reference.

use std::time::Duration;

use super::{Timer, Timing};
use crate::tuning::Choice;
use crate::{
    Attention, AttentionCase, AttentionDesc, Capabilities, Comparison, Context, Dequantize,
    DequantizeBuffers, DequantizeDesc, Format, MaskDesc, Matvec, MatvecBuffers, MatvecDesc, Paging,
    PlanOptions, Quantize, QuantizeBuffers, QuantizeDesc, Region, Result, Visibility, compare, cpu,
    sample,
};

const COLUMNS: u32 = 2048;
/// A plain format, and one of each family of quantized ones.
const MATVEC_FORMATS: [Format; 6] =
    [Format::F16, Format::Q4_0, Format::Q8_0, Format::Q4_K, Format::Q6_K, Format::IQ2_XS];

/// What [`check`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckReport {
    /// The adapter.
    pub adapter: wgpu::AdapterInfo,
    /// The SKU, tier and limits, and what the probes found.
    pub capabilities: Capabilities,
    /// Every item, in the order that they ran.
    pub items: Vec<CheckItem>,
}

/// One operation on one input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckItem {
    /// `dequantize`, `quantize`, `matvec` or `attention`.
    pub operation: &'static str,
    /// The format, and for attention the features.
    pub name: String,
    /// The highest NMSE that passes, for the whole and for each row.
    pub tolerance: f64,
    /// What was measured, or why the operation did not run.
    pub outcome: Result<Measured>,
}

/// The result of an operation that ran.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measured {
    /// The output against the CPU reference.
    pub comparison: Comparison,
    /// Attention's configuration.
    pub choice: Option<Choice>,
    /// A rough speed: the input is small, and the GPU is not warmed up.
    pub timing: Timing,
    /// The bytes that the operation moves.
    pub bytes: u64,
}

impl CheckReport {
    /// Whether every item passed.
    pub fn passed(&self) -> bool {
        self.items.iter().all(CheckItem::passed)
    }
}

impl CheckItem {
    /// Whether the operation ran, and gave the reference's result within the tolerance.
    pub fn passed(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|measured| measured.comparison.within(self.tolerance))
    }
}

/// Checks dequantization of every format, quantizing, matvec and attention on this device.
///
/// `each` sees every item as it ends. An item that fails is reported, and the rest still run.
pub async fn check(context: &Context, mut each: impl FnMut(&CheckItem)) -> CheckReport {
    let software = context.capabilities().software;
    let timer =
        Timer { warm_up: Duration::ZERO, samples: 3, longest_chain: Duration::from_millis(2) };
    let checker = Checker { context, timer, rows: if software { 16 } else { 1024 } };
    let mut items = Vec::new();
    let mut add = |operation, name: &str, tolerance, outcome| {
        let item = CheckItem { operation, name: name.to_lowercase(), tolerance, outcome };
        each(&item);
        items.push(item);
    };
    for &format in Format::ALL {
        add("dequantize", format.name(), 0.0, checker.dequantize(format).await);
    }
    for &format in Format::CACHE {
        // The tolerance admits the odd value at a tie, which may take the neighbouring code.
        add("quantize", format.name(), 1e-4, checker.quantize(format).await);
    }
    for format in MATVEC_FORMATS {
        add("matvec", format.name(), 1e-5, checker.matvec(format).await);
    }
    for (name, desc) in attention_calls(software) {
        add("attention", name, 1e-5, checker.attention(&desc).await);
    }
    CheckReport {
        adapter: context.adapter_info().clone(),
        capabilities: context.capabilities().clone(),
        items,
    }
}

fn attention_calls(software: bool) -> [(&'static str, AttentionDesc); 4] {
    // A software driver's time goes into compiling, and grows with the rows and their length.
    let (heads, head_size, keys) = if software { (4, 32, 300) } else { (16, 128, 4100) };
    let plain = |format| AttentionDesc::new(heads, 4, head_size, keys, format);
    let paged = AttentionDesc {
        v_format: Some(Format::Q4_0),
        sequences: 2,
        visibility: Visibility::Window(200),
        sinks: true,
        paging: Some(Paging { page_len: 16, pages: 2 * keys.div_ceil(16) }),
        ..plain(Format::Q8_0)
    };
    [
        ("f16 masked", AttentionDesc { mask: Some(MaskDesc::default()), ..plain(Format::F16) }),
        ("q8_0", plain(Format::Q8_0)),
        (
            "q4_0 causal",
            AttentionDesc { queries: 2, visibility: Visibility::Causal, ..plain(Format::Q4_0) },
        ),
        ("q8_0+q4_0 paged", paged),
    ]
}

struct Checker<'a> {
    context: &'a Context,
    timer: Timer,
    /// Rows in each matrix.
    rows: u32,
}

/// Where an operation writes, and what should be there.
struct Target {
    region: Region,
    format: Format,
    expected: Vec<f32>,
    row_len: u32,
}

impl Checker<'_> {
    fn matrix(&self, format: Format) -> Result<(Vec<u8>, Region)> {
        let bytes = sample::blocks(format, 1, (self.rows * COLUMNS).into())?;
        let region = self.context.upload(&bytes, format.bytes_for(COLUMNS.into())?)?;
        Ok((bytes, region))
    }

    fn target(&self, format: Format, expected: Vec<f32>, row_len: u32) -> Result<Target> {
        let bytes = format.bytes_for(expected.len() as u64)?;
        let region = self.context.allocate(bytes, format.bytes_for(row_len.into())?)?;
        Ok(Target { region, format, expected, row_len })
    }

    async fn dequantize(&self, format: Format) -> Result<Measured> {
        let (bytes, source) = self.matrix(format)?;
        let target = self.target(Format::F32, cpu::dequantize(format, &bytes)?, COLUMNS)?;
        let plan = Dequantize::plan(self.context, DequantizeDesc::new(format, self.rows, COLUMNS))?;
        let bound =
            plan.bind(DequantizeBuffers { source, output: target.region.clone(), indices: None })?;
        let record = |pass: &mut wgpu::ComputePass<'_>| {
            bound.record(pass);
            Ok(())
        };
        self.measure(target, bytes.len(), record).await
    }

    async fn quantize(&self, format: Format) -> Result<Measured> {
        let (bytes, source) = self.matrix(Format::F32)?;
        let blocks = cpu::quantize(format, &cpu::dequantize(Format::F32, &bytes)?)?;
        let target = self.target(format, cpu::dequantize(format, &blocks)?, COLUMNS)?;
        let plan = Quantize::plan(self.context, QuantizeDesc::new(format, self.rows, COLUMNS))?;
        let bound = plan.bind(QuantizeBuffers {
            source,
            destination: target.region.clone(),
            indices: None,
        })?;
        self.measure(target, bytes.len(), |pass| bound.record(pass, 0, self.rows)).await
    }

    async fn matvec(&self, format: Format) -> Result<Measured> {
        let (bytes, weights) = self.matrix(format)?;
        let x = sample::normal(2, COLUMNS as usize, 1.0);
        let expected = cpu::matvec(format, &bytes, self.rows, COLUMNS, &x)?;
        let target = self.target(Format::F32, expected, self.rows)?;
        let plan = Matvec::plan(self.context, MatvecDesc::new(format, self.rows, COLUMNS))?;
        let x = self.context.upload(&x, 4 * u64::from(COLUMNS))?;
        let bound = plan.bind(MatvecBuffers { weights, x, output: target.region.clone() })?;
        let record = |pass: &mut wgpu::ComputePass<'_>| {
            bound.record(pass);
            Ok(())
        };
        self.measure(target, bytes.len(), record).await
    }

    async fn attention(&self, desc: &AttentionDesc) -> Result<Measured> {
        let case = AttentionCase::sample(desc, 3)?;
        let options = PlanOptions { min_keys: desc.keys, ..PlanOptions::default() };
        let plan = Attention::plan_with(self.context, desc, &options)?;
        let buffers = plan.upload(&case.data())?;
        let bound = plan.bind(&buffers)?;
        let expected = cpu::attention(desc, &case.data())?.values;
        let target =
            Target { region: buffers.out, format: Format::F32, expected, row_len: desc.dv };
        let read = (case.k.len() + case.v.len()) / desc.keys as usize
            * desc.visible_keys(desc.keys) as usize;
        let measured = self.measure(target, read, |pass| bound.record(pass, desc.keys)).await?;
        Ok(Measured { choice: Some(plan.choice(desc.keys)), ..measured })
    }

    /// Times `record`, which reads `read` bytes, and compares what it leaves in `target`.
    async fn measure(
        &self,
        target: Target,
        read: usize,
        record: impl Fn(&mut wgpu::ComputePass<'_>) -> Result<()>,
    ) -> Result<Measured> {
        let timing = self.timer.time(self.context, 64, |pass, _| record(pass)).await?;
        let found = cpu::dequantize(target.format, &self.context.download(&target.region).await?)?;
        let comparison = compare(&found, &target.expected, target.row_len as usize)?;
        Ok(Measured { comparison, choice: None, timing, bytes: read as u64 + target.region.len() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_passes_only_if_it_ran_and_matched() {
        let item = |found: Option<f32>| {
            let measured = |found| Measured {
                comparison: compare(&[found], &[1.0], 1).unwrap(),
                choice: None,
                timing: Duration::ZERO.into(),
                bytes: 4,
            };
            let outcome = found.map(measured).ok_or(crate::Error::OutOfMemory);
            CheckItem { operation: "matvec", name: String::new(), tolerance: 1e-5, outcome }
        };
        let found = [Some(1.001), Some(1.01), Some(f32::NAN), None];
        assert_eq!(found.map(|found| item(found).passed()), [true, false, false, false]);
    }
}
