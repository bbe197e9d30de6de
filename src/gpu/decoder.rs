//! Instantiating a format's WGSL in a shader. `wgsl/common/format.wgsl` states the contract.

use super::{Shader, wgsl};
use crate::Format;

/// Where a decoder finds a block's bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// In the buffer: a block is a byte address.
    Buffer,
    /// In registers, fetched ahead of their use, this many bytes at a time.
    Registers { bytes: u32 },
}

impl Shader {
    /// Binds `{prefix}data` and adds the functions that decode `format` from it.
    ///
    /// Every address that the kernel passes is a multiple of `alignment`, a power of two. Loads
    /// are as wide as that allows.
    pub fn decoder(
        &mut self,
        prefix: &str,
        format: Format,
        source: Source,
        alignment: u32,
    ) -> &mut Self {
        let name = |suffix: &str| format!("{prefix}{suffix}");
        let line_bytes = alignment.clamp(4, 16);
        let line = match line_bytes {
            4 => "array<u32, 1>",
            8 => "vec2<u32>",
            _ => "vec4<u32>",
        };
        self.input(&name("data"), line, line_bytes)
            .constant(&name("ALIGNMENT"), alignment)
            .constant(&name("LINE_WORDS"), line_bytes / 4)
            .constant(&name("BLOCK_LEN"), format.block_len())
            .constant(&name("BLOCK_BYTES"), format.block_bytes())
            .include(wgsl!("common/format"))
            .instantiate(prefix, wgsl!("sources/lines"));
        match source {
            Source::Buffer => self.instantiate(prefix, wgsl!("sources/buffer")),
            Source::Registers { bytes } => self
                .constant(&name("FETCH_WORDS"), bytes.div_ceil(4))
                .instantiate(prefix, wgsl!("sources/registers")),
        };
        self.instantiate(prefix, wgsl!("sources/fields")).instantiate(prefix, layout(format));
        if format.is_quantized() {
            self.instantiate(prefix, wgsl!("common/coded"));
        } else {
            self.instantiate(prefix, wgsl!("common/plain"));
        }
        if format == Format::IQ4_NL {
            let levels: [i8; 16] =
                [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
            self.constant(&name("LEVELS"), bytemuck::cast::<_, [u32; 4]>(levels))
                .instantiate(prefix, wgsl!("codebooks/levels"))
        } else {
            self.instantiate(prefix, wgsl!("codebooks/none"))
        }
    }
}

fn layout(format: Format) -> &'static str {
    match format {
        Format::F32 => wgsl!("formats/f32"),
        Format::F16 => wgsl!("formats/f16"),
        Format::BF16 => wgsl!("formats/bf16"),
        Format::Q4_0 => wgsl!("formats/q4_0"),
        Format::Q4_1 => wgsl!("formats/q4_1"),
        Format::Q5_0 => wgsl!("formats/q5_0"),
        Format::Q5_1 => wgsl!("formats/q5_1"),
        Format::Q8_0 => wgsl!("formats/q8_0"),
        Format::IQ4_NL => wgsl!("formats/iq4_nl"),
        _ => unimplemented!("{format} has no WGSL yet"),
    }
}
