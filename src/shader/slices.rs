//! A row cut into the slices that single threads decode: `lib/slices.wgsl` and `lib/stage_tile.wgsl`.

use super::operand::{Decoding, Lookup, Operand, Source};
use crate::Format;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slices {
    pub format: Format,
    /// Elements in a row.
    pub len: u32,
    /// Quads in a slice.
    pub quads: u32,
}

impl Slices {
    /// The slices in which rows of `len` elements are staged: up to `most_blocks` blocks each, a
    /// power of two, if those are fetched into registers.
    pub fn for_staging(format: Format, len: u32, most_blocks: u32) -> Self {
        let blocks = if fits_registers(format) { most_blocks } else { 1 };
        let groups = 1 << ((len / 32) | blocks).trailing_zeros();
        Self { format, len, quads: if format.is_quantized() { 8 * groups } else { 2 } }
    }

    /// Bytes from one slice to the next, or from one block to the next if slices are parts of one.
    pub fn bytes(self) -> u32 {
        (4 * self.quads).div_ceil(self.format.block_len()) * self.format.block_bytes()
    }

    /// The operand for `lib/slices.wgsl`.
    pub fn operand(self, prefix: &str, source: Source, alignment: u32, lookup: Lookup) -> Operand {
        let mut operand =
            Operand::new(prefix, Decoding { format: self.format, source, alignment, lookup });
        operand.constant("LEN", self.len).constant("SLICE_QUADS", self.quads);
        operand.constant("NIBBLES", self.format.is_quantized() && self.format != Format::Q8_0);
        operand
    }

    /// The operand with which `threads` threads stage tiles of `rows` rows, for `lib/stage_tile.wgsl`.
    /// Rows start at multiples of `alignment`, which is even unless the format's blocks are not.
    pub fn staged_operand(
        self,
        prefix: &str,
        [rows, threads]: [u32; 2],
        alignment: u32,
        lookup: Lookup,
    ) -> Operand {
        let runs = (rows * self.len).div_ceil(4 * self.quads * threads);
        if fits_registers(self.format) {
            let source = Source::Registers { runs, bytes: self.bytes() };
            return self.operand(prefix, source, alignment, lookup);
        }
        // Where in a block a thread reads is not constant, which rules out wide loads.
        let alignment = 1 << (alignment | self.format.block_bytes() | 4).trailing_zeros();
        let mut operand = self.operand(prefix, Source::Spans { dense: true }, alignment, lookup);
        operand.constant("RUNS", runs);
        operand
    }
}

/// Whether a thread that decodes one group has whole blocks, which start at even addresses.
fn fits_registers(format: Format) -> bool {
    !format.is_quantized() || (format.block_len() == 32 && format.block_bytes().is_multiple_of(2))
}
