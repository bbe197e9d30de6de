//! Assembling the kernel of a product.

use super::geometry::{Arithmetic, Geometry};
use super::{MatvecDesc, Piece};
use crate::gpu::decoder::Lookup;
use crate::gpu::{Shader, wgsl};
use crate::{Capabilities, Tier};

impl Geometry {
    pub fn shader(&self, capabilities: &Capabilities, desc: &MatvecDesc) -> Shader {
        let (runs, quads) = (desc.columns / self.run.len(), self.run.len().div_ceil(4));
        let lookup = match self.arithmetic {
            Arithmetic::Floats => Lookup::Staged,
            Arithmetic::Planes => Lookup::among(capabilities.subgroup_width, desc.format),
        };
        let tier = if lookup == Lookup::Shuffled { Tier::Subgroups } else { Tier::Portable };
        let mut shader = Shader::new("wgquant matvec", capabilities, tier);
        // The only indices that come from data are those of codebooks, and they are masked.
        shader
            .unclamped(capabilities)
            .constant("THREADS", self.threads)
            .constant("LANES", self.lanes)
            .constant("UNROLL", self.unroll)
            .constant("DEPTH", self.unroll * self.rounds)
            .constant("VECTORS", self.vectors)
            .constant("BATCHED", self.vectors < desc.vectors)
            .constant("ACCUMULATE", desc.accumulate)
            .constant("COLUMNS", desc.columns)
            .constant("ROW_RUNS", runs)
            .constant("STEPS", runs.div_ceil(self.lanes))
            .constant("FOLD", self.fold());
        // For `inputs.wgsl`.
        shader
            .constant("SINGLES", self.run.quads == 0)
            .constant("QUADS", quads)
            .constant("QUAD_WORDS", self.arithmetic.quad_words())
            .constant("RUN_WORDS", 4 * self.run_lines())
            .constant("SHARERS", quads.min(self.teams()));
        // For `staging.wgsl`.
        shader
            .constant("ROW_BYTES", self.row_bytes)
            .constant("STEP_BYTES", self.step_bytes())
            .constant("WHOLE_LINES", self.whole_lines())
            .constant("ROW_LINES", self.row_lines())
            .constant("STAGE_LINES", self.stage_lines())
            .constant("CREWS", self.crews())
            .constant("THREAD_LINES", self.round_lines().div_ceil(self.threads / self.crews()));

        shader.uniform::<Piece>("piece", "Piece");
        match self.weights_alignment() {
            16 => shader.input("weights", "vec4<u32>", 16),
            _ => shader.input("weights", "u32", 4),
        };
        shader.lattice_input("w_", desc.format).constant("w_CLAMPED", 0);
        match self.x_alignment() {
            16 => shader.input("x", "vec4<f32>", 16),
            _ => shader.input("x", "f32", 4),
        };
        shader
            .output("output", "f32", 4)
            .include(wgsl!("common/grid"))
            .include(wgsl!("common/finite"));

        self.run.add_to(&mut shader, lookup);
        let arithmetic = match self.arithmetic {
            Arithmetic::Floats => wgsl!("matvec/floats"),
            Arithmetic::Planes => wgsl!("matvec/planes"),
        };
        let parts = [wgsl!("matvec/staging"), wgsl!("matvec/inputs"), wgsl!("matvec/sums")];
        for file in parts.into_iter().chain([arithmetic, wgsl!("matvec/main")]) {
            shader.template("", file);
        }
        shader
    }
}
