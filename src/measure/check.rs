//! The self-check: every operation on sample data, against the CPU reference.

use std::time::Duration;

use super::harness::{Harness, Measured, Purpose, Workload};
use super::timer::Timer;
use super::workloads::AttentionWorkload;
use crate::{
    AttentionDesc, Capabilities, Context, DequantizeDesc, Format, MaskDesc, MatmulDesc, MatvecDesc,
    Paging, QuantizeDesc, Result, Visibility,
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
    /// `dequantize`, `quantize`, `matvec`, `matmul` or `attention`.
    pub operation: &'static str,
    /// The format, and for attention the features.
    pub name: String,
    /// The highest NMSE that passes, for the whole and for each row.
    pub tolerance: f64,
    /// What was measured, or why the operation did not run. The speed is rough: the input is
    /// small, and the GPU is not warmed up.
    pub outcome: Result<Measured>,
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

/// Checks dequantization of every format, quantizing, matvec, matmul and attention on this device.
///
/// `each` sees every item as it ends. An item that fails is reported, and the rest still run.
pub async fn check(context: &Context, each: impl FnMut(&CheckItem)) -> CheckReport {
    let software = context.capabilities().software;
    let timer =
        Timer { warm_up: Duration::ZERO, samples: 3, longest_chain: Duration::from_millis(2) };
    let harness = Harness { context, timer: &timer, purpose: Purpose::Check };
    let mut checker = Checker { harness, each, items: Vec::new() };
    let rows = if software { 16 } else { 1024 };
    for &format in Format::ALL {
        checker.add("dequantize", format.name(), DequantizeDesc::new(format, rows, COLUMNS)).await;
    }
    for &format in Format::CACHE {
        checker.add("quantize", format.name(), QuantizeDesc::new(format, rows, COLUMNS)).await;
    }
    // A real GPU gets as many rows as a model has, and so the kernel that a model gets.
    let rows = if software { rows } else { 4096 };
    for format in MATVEC_FORMATS {
        checker.add("matvec", format.name(), MatvecDesc::new(format, rows, COLUMNS)).await;
    }
    // Enough tokens for a tiled kernel on any tier, and short rows to keep the reference quick.
    let (rows, columns) = if software { (131, 256) } else { (4096, 512) };
    for format in [Format::F16, Format::Q4_K] {
        checker.add("matmul", format.name(), MatmulDesc::new(format, rows, columns, 130)).await;
    }
    for (name, desc) in attention_calls(software) {
        checker.add("attention", name, AttentionWorkload::new(desc)).await;
    }
    CheckReport {
        adapter: context.adapter_info().clone(),
        capabilities: context.capabilities().clone(),
        items: checker.items,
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

struct Checker<'a, F> {
    harness: Harness<'a>,
    each: F,
    items: Vec<CheckItem>,
}

impl<F: FnMut(&CheckItem)> Checker<'_, F> {
    async fn add<W: Workload>(&mut self, operation: &'static str, name: &str, workload: W) {
        let (name, outcome) = (name.to_lowercase(), workload.run(&self.harness).await);
        let item = CheckItem { operation, name, tolerance: W::TOLERANCE, outcome };
        (self.each)(&item);
        self.items.push(item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare;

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
