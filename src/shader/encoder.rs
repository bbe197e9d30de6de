//! The values with which a file of `formats/encoders/` quantizes.

use super::source::Shader;
use crate::Format;
use crate::format::codebook::IQ4_VALUES;

impl Shader {
    /// Names the `encoder` of `format`, one of [`Format::CACHE`], for units of `unit_len` elements.
    pub fn encoder(&mut self, format: Format, unit_len: u32) -> &mut Self {
        let (encoder, level_count) = match format {
            Format::Q4_0 => ("symmetric", 16),
            Format::Q5_0 => ("symmetric", 32),
            Format::Q4_1 => ("affine", 16),
            Format::Q5_1 => ("affine", 32),
            Format::Q8_0 => ("q8_0", 255),
            Format::IQ4_NL => ("iq4_nl", 16),
            Format::F32 => ("f32", 0),
            _ => ("halves", 0),
        };
        self.value("encoder", encoder)
            .constant("UNIT_LEN", unit_len)
            .constant("UNIT_BYTES", unit_len / format.block_len() * format.block_bytes())
            .constant("LEVEL_COUNT", level_count)
            .constant("LEVELS", bytemuck::cast::<_, [u32; 4]>(IQ4_VALUES))
            .constant("BF16", format == Format::BF16)
    }
}
