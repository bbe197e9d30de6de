//! The values with which `lib/decoder.wgsl` decodes one operand. `lib/format.wgsl` states the contract.

use minijinja::Value;

use super::values::{Literal, Values};
use crate::format::codebook::{self, Lattice};
use crate::{Capabilities, Format};

/// Where a decoder finds a block's bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// In the buffer: a block is an address and a constant distance from it. It serves every format.
    /// `dense` is whether a thread goes on to use all of a word from which it takes a byte.
    Spans { dense: bool },
    /// As `Spans`, in rows that each start on a word.
    Rows { dense: bool },
    /// As `Spans`, in an array of words in workgroup memory that has a spare line at its end.
    Workgroup { dense: bool },
    /// In registers, fetched ahead of their use, in this many runs of this many bytes. A run
    /// starts a multiple of its length after an aligned address.
    Registers { runs: u32, bytes: u32 },
}

impl Source {
    /// In the buffer, in rows that start at multiples of `alignment`.
    pub fn rows(alignment: u32, dense: bool) -> Self {
        if alignment >= 4 { Self::Rows { dense } } else { Self::Spans { dense } }
    }
}

/// Where a decoder looks up its codebook, if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lookup {
    /// In workgroup memory, after `prepare` and a barrier.
    Staged,
    /// As `Staged`, but a codebook of single levels holds them as f32, and then gives no codes.
    Floats,
    /// Where it is stored, expanding an entry at each use.
    InPlace,
    /// In the lanes of a subgroup, after `prepare`.
    Shuffled,
}

impl Lookup {
    pub fn is_staged(self) -> bool {
        matches!(self, Self::Staged | Self::Floats)
    }

    /// The quickest for a kernel in which runs of `lanes` neighbours in a subgroup decode together.
    pub fn among(lanes: u32, format: Format) -> Self {
        let fits = levels(format).is_some_and(|levels| levels.len() <= lanes as usize);
        if fits { Self::Shuffled } else { Self::Staged }
    }
}

/// How a kernel reads a tensor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decoding {
    pub format: Format,
    pub source: Source,
    /// A power of two that divides every address that the kernel passes. Loads are as wide as it allows.
    pub alignment: u32,
    pub lookup: Lookup,
}

/// What a template knows of one operand. In WGSL, its constants start with its prefix.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    prefix: String,
    pub(super) values: Values,
}

impl Operand {
    /// A tensor in `{prefix}data`, with its lattice in `{prefix}lattice` if its format has one.
    pub fn new(prefix: &str, decoding: Decoding) -> Self {
        let Decoding { format, source, alignment, lookup } = decoding;
        let mut operand = match source {
            Source::Workgroup { .. } => Self::lines(prefix, alignment, 4, false),
            _ => Self::lines(prefix, alignment, alignment, loads_past_end(format, alignment)),
        };
        match source {
            Source::Spans { dense } | Source::Rows { dense } | Source::Workgroup { dense } => {
                let rows_are_words = matches!(source, Source::Rows { .. });
                operand
                    .value("source", "spans")
                    .constant("DENSE", dense)
                    .constant("ROWS_ARE_WORDS", rows_are_words)
            }
            Source::Registers { runs, bytes } => {
                let (run_alignment, line) =
                    (1 << (alignment | bytes).trailing_zeros(), line_bytes(alignment));
                let lines = (bytes + line.saturating_sub(run_alignment)).div_ceil(line);
                operand
                    .value("source", "registers")
                    .constant("RUNS", runs)
                    .constant("RUN_BYTES", bytes)
                    .constant("RUN_ALIGNMENT", run_alignment)
                    .constant("RUN_WORDS", lines * line / 4)
            }
        };
        if let Some(levels) = levels(format) {
            operand.constant("LEVELS", bytemuck::cast::<_, [u32; 4]>(levels));
        }
        let lookup_name = match lookup {
            Lookup::Staged | Lookup::Floats => "staged",
            Lookup::InPlace => "in place",
            Lookup::Shuffled => "shuffled",
        };
        operand
            .value("format", format.name().to_lowercase())
            .value("lookup", lookup_name)
            .constant("QUANTIZED", format.is_quantized())
            .constant("BLOCK_LEN", format.block_len())
            .constant("BLOCK_BYTES", format.block_bytes())
            .constant("ENTRIES", entries(format))
            .constant("HAS_LATTICE", lattice(format).is_some())
            .constant("STAGED", entries(format) > 0 && lookup.is_staged())
            .constant("HAS_CODES", has_codes(format, lookup));
        operand
    }

    /// Bytes in `{prefix}data` for `lib/sources/lines.wgsl`, in loads of up to `widest` bytes. With
    /// `clamped`, a load past the end of the binding takes its last line instead.
    pub fn lines(prefix: &str, alignment: u32, widest: u32, clamped: bool) -> Self {
        let words = line_bytes(widest) / 4;
        let line = if words == 1 { "array<u32, 1>".to_owned() } else { format!("vec{words}<u32>") };
        let mut operand = Self { prefix: prefix.to_owned(), values: Values::default() };
        operand
            .value("prefix", prefix)
            .value("line", line)
            .constant("ALIGNMENT", alignment)
            .constant("LINE_WORDS", words)
            .constant("CLAMPED", clamped);
        operand
    }

    /// Gives the template `operand.NAME`, and WGSL the constant `$NAME`.
    pub fn constant(&mut self, name: &'static str, value: impl Literal) -> &mut Self {
        self.values.constant(&self.prefix, name, value);
        self
    }

    /// Gives the template `operand.name`.
    pub fn value(&mut self, name: &'static str, value: impl Into<Value>) -> &mut Self {
        self.values.set(name, value);
        self
    }
}

/// Whether decoding from multiples of `alignment` loads words beyond those that it uses, at the end of
/// a row. Rows of a plain format that are no whole quads are read a quad at a time even so.
fn loads_past_end(format: Format, alignment: u32) -> bool {
    match format.is_quantized() {
        true => alignment == 1 || (alignment == 2 && format.block_bytes().is_multiple_of(4)),
        false => alignment < 4 * format.block_bytes(),
    }
}

/// Whether the decoder gives codes, from which levels follow.
fn has_codes(format: Format, lookup: Lookup) -> bool {
    format.is_quantized() && !(lookup == Lookup::Floats && levels(format).is_some())
}

/// Whether `lib/raw.wgsl` gives floats that are near enough to the levels to be summed before their
/// bias is taken off. It does not where a code is read as `1024 + code`.
pub(crate) fn can_defer_scale(capabilities: &Capabilities, format: Format) -> bool {
    format.is_quantized()
        && (capabilities.keeps_f16_subnormals || !has_codes(format, Lookup::Floats))
}

/// The bytes of the widest load from a multiple of `alignment`.
fn line_bytes(alignment: u32) -> u32 {
    alignment.clamp(4, 16)
}

/// The entries of the format's codebook, or 0.
fn entries(format: Format) -> u32 {
    let entries = lattice(format).map(|lattice| lattice.packed.len());
    entries.or(levels(format).map(|levels| levels.len())).unwrap_or(0) as u32
}

/// The size of the format's codebook once it is expanded.
pub(super) fn codebook_bytes(format: Format) -> u32 {
    let wide = matches!(format, Format::IQ2_XXS | Format::IQ2_XS | Format::IQ2_S);
    entries(format) * if wide { 8 } else { 4 }
}

/// The lattice that `format` indexes.
pub(crate) fn lattice(format: Format) -> Option<&'static Lattice> {
    match format {
        Format::IQ1_S | Format::IQ1_M => Some(&codebook::IQ1),
        Format::IQ2_XXS => Some(&codebook::IQ2_XXS),
        Format::IQ2_XS => Some(&codebook::IQ2_XS),
        Format::IQ2_S => Some(&codebook::IQ2_S),
        Format::IQ3_XXS => Some(&codebook::IQ3_XXS),
        Format::IQ3_S => Some(&codebook::IQ3_S),
        _ => None,
    }
}

fn levels(format: Format) -> Option<[i8; 16]> {
    match format {
        Format::IQ4_NL | Format::IQ4_XS => Some(codebook::IQ4_VALUES),
        Format::MXFP4 | Format::NVFP4 => Some(codebook::FP4_VALUES),
        _ => None,
    }
}
