//! How threads share out a row of weights. `wgsl/common/runs.wgsl` is the other side.

use crate::Format;
use crate::gpu::decoder::Lookup;
use crate::gpu::{Shader, Source, wgsl};

/// What one thread decodes of a row: `quads` of the 8 quads in each of `groups` groups of 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub format: Format,
    pub groups: u32,
    /// 0 for a single element of a plain format.
    pub quads: u32,
}

impl Run {
    /// The elements in a run.
    pub fn len(self) -> u32 {
        (4 * self.quads * self.groups).max(1)
    }

    /// What the address of every run is a multiple of, and so the widest load.
    pub fn alignment(self) -> u32 {
        let Self { format, groups, quads } = self;
        let (blocks, widest) = match format.is_quantized() {
            // Within a half-group a position differs by thread, which rules out wide loads.
            true => ((32 * groups).div_ceil(format.block_len()), if quads < 4 { 4 } else { 16 }),
            false => (self.len(), 16),
        };
        widest.min(1 << (blocks * format.block_bytes()).trailing_zeros())
    }

    /// Adds the decoder of `w_data`, and `common/runs.wgsl`.
    pub fn add_to(self, shader: &mut Shader, lookup: Lookup) -> &mut Shader {
        let source = Source::Spans { dense: self.quads >= 4 };
        shader
            .constant("RUN_GROUPS", self.groups)
            .constant("RUN_QUADS", self.quads.max(1))
            .decoder_functions("w_", self.format, source, self.alignment(), lookup)
            .include(wgsl!("common/runs"))
    }
}
