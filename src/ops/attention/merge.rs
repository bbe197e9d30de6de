//! Merging partial results: the splits of one call, or the caller's own segments.

use bytemuck::{Pod, Zeroable};

use super::cuts::{self, HEADS, Part, QUERIES};
use super::scratch::Scratch;
use crate::error::{ensure, ensure_multiple, ensure_range};
use crate::gpu::{Dispatch, Kernel, Shader, Window, begin_pass, wgsl};
use crate::ops::rows::{Rows, cut};
use crate::{AttentionDesc, Capabilities, Context, KernelSource, Region, Result, Tier};

/// The most partials that a thread loads before it uses any.
const AT_ONCE: u32 = 4;

/// The floats of workgroup memory that `combine.wgsl` needs for each thread.
pub(super) const POOL_PER_THREAD: u32 = 6;

/// Adds `combine.wgsl`, for workgroups that take `columns` quads.
pub(super) fn add_combine(shader: &mut Shader, columns: u32, at_once: u32) -> &mut Shader {
    shader
        .constant("COLUMNS", columns)
        .constant("PARTIALS_AT_ONCE", at_once.min(AT_ONCE))
        .template("", wgsl!("attention/combine"))
}

/// Mirrors `Params` in `wgsl/attention/merge.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct Params {
    out_base: u32,
    lse_base: u32,
    query_rows: u32,
    sequence_rows: u32,
    rows: u32,
    heads: u32,
    queries: u32,
    sinks_base: u32,
    first: [u32; 2],
    second: [u32; 2],
    first_head: u32,
    sink_heads: u32,
}

/// The windows that a merge writes, from its first row on, and the sinks of all heads.
pub(super) struct Target<'a> {
    pub out: &'a Window,
    pub lse: Option<&'a Window>,
    pub sinks: Option<&'a Window>,
}

/// One merge dispatch.
#[derive(Clone, Debug)]
pub(super) struct BoundMergePart {
    pub dispatch: Dispatch,
    pub grid: [u32; 3],
}

/// A merge kernel's shape.
#[derive(Clone, Copy, Debug)]
struct Shape {
    /// Threads that share the partials of one quad.
    lanes: u32,
    /// Quads in a row.
    quads: u32,
    /// Whether the output rows follow each other without gaps.
    packed: bool,
    sinks: bool,
    lse: bool,
}

impl Shape {
    fn threads(capabilities: &Capabilities) -> u32 {
        capabilities.threads(256)
    }

    /// The shader, up to the bindings of its partials.
    fn shader(self, capabilities: &Capabilities) -> Shader {
        let mut shader = Shader::new("wgquant merge", capabilities, Tier::Portable);
        shader
            .unclamped(capabilities)
            .constant("THREADS", Self::threads(capabilities))
            .constant("POOL", POOL_PER_THREAD * Self::threads(capabilities))
            .constant("QUADS", self.quads)
            .constant("PACKED", self.packed)
            .uniform::<Params>("params", "Params")
            .output("out", "vec4<f32>", 16)
            .optional_output("HAS_LSE", self.lse, "lse", "f32")
            .optional_input("HAS_SINKS", self.sinks, "sinks", "u32")
            .include(wgsl!("common/grid"))
            .include(wgsl!("common/finite"))
            .include(wgsl!("common/softmax"))
            .include(wgsl!("attention/pool"));
        add_combine(&mut shader, Self::threads(capabilities) / self.lanes, AT_ONCE)
            .template("", wgsl!("attention/merge"));
        shader
    }

    fn splits_shader(self, capabilities: &Capabilities) -> Shader {
        let mut shader = self.shader(capabilities);
        shader
            .input("partial_out", "vec4<f32>", 16)
            .input("partial_lse", "u32", 4)
            .scalar("partials")
            .include(wgsl!("attention/merge_splits"));
        shader
    }

    fn pair_shader(self, capabilities: &Capabilities) -> Shader {
        let mut shader = self.shader(capabilities);
        for name in ["first", "second"] {
            shader.input(&format!("{name}_out"), "vec4<f32>", 16);
            shader.input(&format!("{name}_lse"), "u32", 4);
        }
        shader.include(wgsl!("attention/merge_pair"));
        shader
    }

    fn bind(
        self,
        context: &Context,
        kernel: &Kernel,
        params: Params,
        target: Target<'_>,
        partials: &[&Window],
    ) -> Result<BoundMergePart> {
        let params = Params {
            out_base: target.out.skip / 16,
            lse_base: target.lse.map_or(0, |window| window.skip / 4),
            sinks_base: target.sinks.map_or(0, |window| window.skip / 4),
            ..params
        };
        let windows = [Some(target.out), target.lse, target.sinks]
            .into_iter()
            .flatten()
            .chain(partials.iter().copied());
        let capabilities = context.capabilities();
        let columns = Self::threads(capabilities) / self.lanes;
        let grid = capabilities
            .grid((u64::from(params.rows) * u64::from(self.quads)).div_ceil(columns.into()))?;
        let dispatch = context.bind(kernel, bytemuck::bytes_of(&params), windows)?;
        Ok(BoundMergePart { dispatch, grid })
    }
}

/// Both merge kernels, without their options and with them.
pub(in crate::ops) fn kernels(capabilities: &Capabilities) -> [KernelSource; 4] {
    let plain = Shape { lanes: 1, quads: 32, packed: true, sinks: false, lse: false };
    let full = Shape { lanes: 32, quads: 10, packed: false, sinks: true, lse: true };
    [
        ("merge splits", plain.splits_shader(capabilities)),
        ("merge splits with sinks", full.splits_shader(capabilities)),
        ("merge pair", Shape { lse: true, ..plain }.pair_shader(capabilities)),
        ("merge pair with sinks", Shape { lanes: 1, ..full }.pair_shader(capabilities)),
    ]
    .map(|(name, shader)| KernelSource::new(name, &shader))
}

/// The merge of up to `partials` results for the rows of `part`. It is recorded with their number.
pub(super) fn of_splits(
    context: &Context,
    desc: &AttentionDesc,
    part: &Part,
    partials: u32,
    scratch: &Scratch,
    target: Target<'_>,
) -> Result<BoundMergePart> {
    let capabilities = context.capabilities();
    let quads = cuts::rows(part) * u64::from(desc.dv / 4);
    let most_lanes =
        capabilities.max_workgroups() * u64::from(Shape::threads(capabilities)) / quads;
    let lanes =
        partials.div_ceil(AT_ONCE).next_power_of_two().min(1 << most_lanes.clamp(1, 32).ilog2());
    let packed =
        part[HEADS].len() == desc.heads as usize && part[QUERIES].len() == desc.queries as usize;
    let shape =
        Shape { lanes, quads: desc.dv / 4, packed, sinks: desc.sinks, lse: desc.log_sum_exp };
    let shader = shape.splits_shader(capabilities);
    let params = Params {
        query_rows: desc.heads,
        sequence_rows: desc.heads.wrapping_mul(desc.queries),
        rows: cuts::rows(part) as u32,
        heads: part[HEADS].len() as u32,
        queries: part[QUERIES].len() as u32,
        first_head: part[HEADS].start,
        sink_heads: desc.heads,
        ..Params::default()
    };
    shape.bind(context, &context.compile(&shader)?, params, target, &[&scratch.out, &scratch.lse])
}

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

/// The results of an attention call with [`AttentionDesc::log_sum_exp`], or of a merge.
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
    fn shape(&self) -> Shape {
        Shape {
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
        let kernel = context.compile(&desc.shape().pair_shader(context.capabilities()))?;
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
