//! Merging the caller's own results over two segments of a cache.

use super::kernel::{BoundMergePart, Params, Shape, Target};
use crate::error::{ensure, ensure_multiple, ensure_range};
use crate::gpu::{Kernel, begin_pass};
use crate::ops::rows::{Rows, cut};
use crate::{Context, Region, Result};

/// The shape of a [`Merge`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MergeDesc {
    /// Output rows: sequences times queries times heads.
    pub rows: u32,
    /// Elements in a row: a multiple of 4.
    pub dv: u32,
    /// The number of heads, if the merge adds a sink for each. A sink counts once, so give it
    /// either to one of the attention calls or to one merge.
    pub sink_heads: Option<u32>,
}

/// The results of an attention call with [`log_sum_exp`](crate::AttentionDesc::log_sum_exp), or of a merge.
#[derive(Clone, Debug, Default)]
pub struct Partial {
    /// The output rows.
    pub values: Region,
    /// Each row's log-sum-exp. It needs only 4-byte alignment.
    pub log_sum_exp: Region,
}

/// The operands of a [`Merge`].
#[derive(Clone, Debug, Default)]
pub struct MergeBuffers {
    /// The results over two disjoint sets of keys. Either set may be empty.
    pub inputs: [Partial; 2],
    /// An f32 for each head, if the descriptor calls for sinks.
    pub sinks: Region,
    /// Receives the result over both sets, which can be merged again.
    pub out: Partial,
}

/// Joins attention over two segments of a cache into attention over both.
#[derive(Clone, Debug)]
pub struct Merge {
    context: Context,
    desc: MergeDesc,
    kernel: Kernel,
}

/// A [`Merge`] bound to its buffers.
#[derive(Clone, Debug)]
pub struct BoundMerge {
    parts: Vec<BoundMergePart>,
}

impl MergeDesc {
    /// A merge of `rows` rows of `dv` elements, without sinks.
    pub fn new(rows: u32, dv: u32) -> Self {
        Self { rows, dv, sink_heads: None }
    }

    fn shape(&self) -> Shape {
        Shape {
            pair: true,
            lanes: 1,
            quads: self.dv / 4,
            packed: true,
            sinks: self.sink_heads.is_some(),
            lse: true,
        }
    }
}

impl Merge {
    /// Checks `desc` and compiles.
    pub fn plan(context: &Context, desc: &MergeDesc) -> Result<Self> {
        ensure_range("dv", desc.dv, 4..=1 << 16)?;
        ensure_multiple("dv", desc.dv, 4u32)?;
        ensure_range("sink_heads", desc.sink_heads.unwrap_or(1), 1..=u32::MAX.into())?;
        ensure_multiple("rows", desc.rows, desc.sink_heads.unwrap_or(1))?;
        let kernel = context.compile(&desc.shape().shader(context.capabilities()))?;
        Ok(Self { context: context.clone(), desc: *desc, kernel })
    }

    /// Checks `buffers` against the descriptor, and binds them.
    pub fn bind(&self, buffers: &MergeBuffers) -> Result<BoundMerge> {
        let Self { context, desc, kernel } = self;
        let capabilities = context.capabilities();
        let MergeBuffers { inputs: [first, second], sinks, out } = buffers;
        let row_bytes = 4 * u64::from(desc.dv);
        let operands = [
            ("the first input", &first.values, row_bytes),
            ("the first log-sum-exp", &first.log_sum_exp, 4),
            ("the second input", &second.values, row_bytes),
            ("the second log-sum-exp", &second.log_sum_exp, 4),
            ("the output", &out.values, row_bytes),
            ("the merged log-sum-exp", &out.log_sum_exp, 4),
        ]
        .map(|(what, region, len)| {
            Rows::packed(capabilities, what, region, len, len.min(16) as u32)
        });
        operands.iter().try_for_each(|operand| operand.check(desc.rows))?;
        for (index, output) in operands.iter().enumerate().skip(4) {
            output.check_apart(operands[..index].iter().copied())?;
            output.region.check_apart(output.what, [("sinks", sinks)])?;
        }
        ensure(
            desc.sink_heads.is_some() || sinks.is_empty(),
            "sinks",
            "given",
            "the descriptor does not call for it",
        )?;
        let sinks = desc
            .sink_heads
            .map(|heads| sinks.table(capabilities, "sinks", heads.into()))
            .transpose()?;

        let most_rows = capabilities.max_workgroups() * u64::from(Shape::threads(capabilities))
            / u64::from(desc.dv / 4);
        let mut parts = Vec::new();
        for rows in cut(operands, desc.rows, most_rows)? {
            let windows = operands.iter().map(|operand| operand.window(&rows));
            let windows = windows.collect::<Result<Vec<_>>>()?;
            let bases = |at: usize| [windows[at].skip / 16, windows[at + 1].skip / 4];
            let sink_heads = desc.sink_heads.unwrap_or(1);
            let params = Params {
                rows: rows.len() as u32,
                heads: rows.len() as u32,
                queries: 1,
                first: bases(0),
                second: bases(2),
                first_head: rows.start % sink_heads,
                sink_heads,
                ..Params::default()
            };
            let target = Target { out: &windows[4], lse: Some(&windows[5]), sinks: sinks.as_ref() };
            parts.push(desc.shape().bind(
                context,
                kernel,
                params,
                target,
                &Vec::from_iter(&windows[..4]),
            )?);
        }
        Ok(BoundMerge { parts })
    }
}

impl BoundMerge {
    /// Records the merge. The pass's pipeline and its bind group 0 are replaced.
    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>) {
        for part in &self.parts {
            part.dispatch.record(pass, [], part.grid);
        }
    }

    /// [`BoundMerge::record`] in a pass of its own.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        self.record(&mut begin_pass(encoder));
    }
}
