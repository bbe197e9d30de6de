//! How threads share out a row of weights. `wgsl/lib/runs.wgsl` is the other side.

use crate::gpu::Window;
use crate::shader::{self, Decoding, Lookup, Operand, Shader, Source};
use crate::{Context, Format, Result};

/// What one thread decodes of a row: `quads` of the 8 quads in each of `groups` groups of 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub format: Format,
    pub groups: u32,
    /// 0 for a single element of a plain format.
    pub quads: u32,
}

impl Run {
    /// The run of `len` elements that uses the most of each word it loads.
    pub fn new(format: Format, len: u32) -> Self {
        if !format.is_quantized() {
            return Self { format, groups: 1, quads: len / 4 };
        }
        // How many groups have their codes in the same bytes.
        let interleaved = match format {
            Format::Q2_K | Format::Q3_K | Format::Q6_K | Format::TQ2_0 => 4,
            Format::Q4_K | Format::Q5_K => 2,
            _ => 1,
        };
        let groups = (len / 32).max(interleaved.min(len / 8));
        Self { format, groups, quads: len / 4 / groups }
    }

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

    /// Whether a thread uses all of each word from which it takes a byte.
    pub fn is_dense(self) -> bool {
        self.quads >= 4
    }

    /// Gives `shader` the operand `w`, read from `source`.
    pub fn add_to(self, shader: &mut Shader, source: Source, lookup: Lookup) -> &mut Shader {
        let decoding =
            Decoding { format: self.format, source, alignment: self.alignment(), lookup };
        shader
            .constant("RUN_GROUPS", self.groups)
            .constant("RUN_QUADS", self.quads.max(1))
            .operand("w", Operand::new("w_", decoding))
    }
}

/// What to bind to `w_lattice`, if `format` has a lattice.
pub(crate) fn upload_lattice(context: &Context, format: Format) -> Result<Option<Window>> {
    let Some(lattice) = shader::lattice(format) else { return Ok(None) };
    let region = context.upload(lattice.packed, 4)?;
    region.window(context.capabilities(), "the lattice", 0..region.len()).map(Some)
}
