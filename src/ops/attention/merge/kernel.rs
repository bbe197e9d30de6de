//! The merge kernel, `wgsl/kernels/merge.wgsl`.

use crate::gpu::{Dispatch, Kernel, Window};
use crate::shader::{Shader, WorkgroupMemory, wgsl_struct};
use crate::{Capabilities, Context, Result, Tier};

/// The most partials that a thread loads before it uses any.
pub(super) const AT_ONCE: u32 = 4;

/// The floats of workgroup memory that `combine.wgsl` needs for each thread.
pub(in crate::ops::attention) const COMBINE_FLOATS: u32 = 6;

/// Gives `shader` the values of `combine.wgsl`, for workgroups that take `columns` quads.
pub(in crate::ops::attention) fn add_combine_values(
    shader: &mut Shader,
    columns: u32,
    at_once: u32,
) -> &mut Shader {
    shader.constant("COLUMNS", columns).constant("PARTIALS_AT_ONCE", at_once.min(AT_ONCE))
}

wgsl_struct! {
    pub(super) struct Params {
        /// The index of the first row's result, and the rows from one query or sequence to the next.
        pub out_base: u32,
        pub lse_base: u32,
        pub query_rows: u32,
        pub sequence_rows: u32,
        pub rows: u32,
        pub heads: u32,
        pub queries: u32,
        pub sinks_base: u32,
        /// Where each of a pair starts: its values, then its log-sum-exps.
        pub first: [u32; 2],
        pub second: [u32; 2],
        pub first_head: u32,
        pub sink_heads: u32,
    }
}

/// The windows that a merge writes, from its first row on, and the sinks of all heads.
pub(in crate::ops::attention) struct Target<'a> {
    pub out: &'a Window,
    pub lse: Option<&'a Window>,
    pub sinks: Option<&'a Window>,
}

/// One merge dispatch.
#[derive(Clone, Debug)]
pub(in crate::ops::attention) struct BoundMergePart {
    pub dispatch: Dispatch,
    pub grid: [u32; 3],
}

/// A merge kernel's shape.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// Whether the partials are two of the caller's, and not the splits of one call.
    pub pair: bool,
    /// Threads that share the partials of one quad.
    pub lanes: u32,
    /// Quads in a row.
    pub quads: u32,
    /// Whether the output rows follow each other without gaps.
    pub packed: bool,
    pub sinks: bool,
    pub lse: bool,
}

impl Shape {
    pub fn threads(capabilities: &Capabilities) -> u32 {
        capabilities.threads(256)
    }

    pub fn shader(self, capabilities: &Capabilities) -> Shader {
        let threads = Self::threads(capabilities);
        let memory = WorkgroupMemory::default().small(&["alignment"]);
        let mut shader = Shader::new("kernels/merge.wgsl", capabilities, Tier::Portable);
        add_combine_values(&mut shader, threads / self.lanes, AT_ONCE)
            .unclamped(capabilities)
            .params::<Params>(if self.pair { &[] } else { &["splits"] })
            .workgroup_memory(memory.array("floats", 4, COMBINE_FLOATS * threads))
            .constant("THREADS", threads)
            .constant("QUADS", self.quads)
            .constant("PACKED", self.packed)
            .constant("PAIR", self.pair)
            .constant("HAS_LSE", self.lse)
            .constant("HAS_SINKS", self.sinks);
        shader
    }

    /// `partials` are the values and the log-sum-exps: of all splits, or of each of a pair in turn.
    pub fn bind(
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
        let capabilities = context.capabilities();
        let columns = Self::threads(capabilities) / self.lanes;
        let grid = capabilities
            .grid((u64::from(params.rows) * u64::from(self.quads)).div_ceil(columns.into()))?;
        let dispatch = context
            .bind(kernel)
            .params(&params)
            .storage("out", target.out)
            .storage("lse", target.lse)
            .storage("sinks", target.sinks)
            .storage("partial_out", partials[0])
            .storage("partial_lse", partials[1])
            .storage("second_out", partials.get(2).copied())
            .storage("second_lse", partials.get(3).copied())
            .finish()?;
        Ok(BoundMergePart { dispatch, grid })
    }
}

/// The kernel for splits and for a pair, without its options and with them.
pub(in crate::ops) fn shaders(capabilities: &Capabilities) -> [(String, Shader); 4] {
    let plain = Shape { pair: false, lanes: 1, quads: 32, packed: true, sinks: false, lse: false };
    let full = Shape { lanes: 32, quads: 10, packed: false, sinks: true, lse: true, ..plain };
    [
        ("merge splits", plain),
        ("merge splits with sinks", full),
        ("merge pair", Shape { pair: true, lse: true, ..plain }),
        ("merge pair with sinks", Shape { pair: true, lanes: 1, ..full }),
    ]
    .map(|(name, shape)| (name.to_owned(), shape.shader(capabilities)))
}
