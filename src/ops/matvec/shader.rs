//! The values of `wgsl/kernels/matvec.wgsl`.

use super::MatvecDesc;
use super::geometry::Geometry;
use crate::shader::{Lookup, Shader, wgsl_struct};
use crate::{Capabilities, Tier};

wgsl_struct! {
    /// A dispatch sees some rows of the matrix and some of the vectors. A `skip` is the bytes from the
    /// start of a binding to the first of them.
    pub(super) struct Params {
        pub rows: u32,
        pub vectors: u32,
        /// Workgroups that take the same rows: as many as it takes to cover the vectors.
        pub batches: u32,
        pub weights_skip: u32,
        pub x_skip: u32,
        pub output_skip: u32,
        /// Elements from one output vector to the next.
        pub output_stride: u32,
    }
}

impl Geometry {
    pub fn shader(&self, capabilities: &Capabilities, desc: &MatvecDesc) -> Shader {
        let (runs, quads) = (desc.columns / self.run, self.run.div_ceil(4));
        let tier = if self.lookup == Lookup::Shuffled { Tier::Subgroups } else { Tier::Portable };
        let mut shader = Shader::new(if self.is_staged() { "kernels/matvec.wgsl" } else { "kernels/matvec_direct.wgsl" }, capabilities, tier);
        // The only indices that come from data are those of codebooks, and they are masked.
        self.shape
            .add_to(&mut shader, self.is_staged(), self.lookup)
            .unclamped(capabilities)
            .params::<Params>(&[])
            .workgroup_memory(self.memory())
            .value("weights_type", if self.weights_alignment() == 16 { "vec4<u32>" } else { "u32" })
            .value("x_type", if self.x_alignment() == 16 { "vec4<f32>" } else { "f32" })
            .constant("INTEGER_DOTS", self.integer_dots == 1)
            .constant("STAGE_STEPS", self.rounds)
.constant("ROW_ALIGNMENT", self.weights_alignment())
            .constant("THREADS", self.threads)
            .constant("LANES", self.lanes)
            .constant("UNROLL", self.unroll)
            .constant("DEPTH", self.unroll * self.rounds)
            .constant("VECTORS", self.batch)
            .constant("BATCHED", self.batch < desc.vectors)
            .constant("ACCUMULATE", desc.accumulate)
            .constant("COLUMNS", desc.columns)
            .constant("ROW_RUNS", runs)
            .constant("STEPS", runs.div_ceil(self.lanes))
            .constant("FOLD", self.fold())
            .constant("FOLD_PITCH", self.fold_pitch());
        // For `inputs.wgsl`.
        shader
            .constant("SINGLES", self.shape.quads == 0)
            .constant("QUADS", quads)
            .constant("QUAD_WORDS", self.quad_words())
            .constant("RUN_WORDS", 4 * self.run_lines())
            .constant("SHARERS", quads.min(self.teams()));
        // For `staging.wgsl`.
        shader
            .constant("ROW_BYTES", self.row_bytes)
            .constant("STEP_BYTES", self.step_bytes())
            .constant("WHOLE_LINES", self.whole_lines())
            .constant("ROW_LINES", self.row_lines())
            .constant("FETCH_GROUPS", self.fetch_groups)
            .constant(
                "THREAD_LINES",
                self.round_lines().div_ceil(self.threads / self.fetch_groups.max(1)),
            );
        shader
    }
}
