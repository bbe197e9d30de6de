//! Instantiating a format's WGSL in a shader. `wgsl/common/format.wgsl` states the contract.

use super::{Context, Shader, Window, wgsl};
use crate::format::codebook::{self, Lattice};
use crate::{Format, Result};

/// Where a decoder finds a block's bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// In the buffer: a block is a byte address. It serves the cache formats.
    Buffer,
    /// In the buffer: a block is an address and a constant distance from it. It serves every format.
    /// `dense` is whether a thread goes on to use all of a word from which it takes a byte.
    Spans { dense: bool },
    /// In registers, fetched ahead of their use, in this many runs of this many bytes. A run
    /// starts a multiple of its length after an aligned address.
    Registers { runs: u32, bytes: u32 },
}

/// Where a decoder looks up its codebook, if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lookup {
    /// In workgroup memory, after `prepare` and a barrier.
    Staged,
    /// Where it is stored, expanding an entry at each use.
    InPlace,
    /// In the lanes of a subgroup, after `prepare`.
    Shuffled,
}

impl Lookup {
    /// The quickest for a kernel in which runs of `lanes` neighbours in a subgroup decode together.
    pub fn among(lanes: u32, format: Format) -> Self {
        let fits = levels(format).is_some_and(|levels| levels.len() <= lanes as usize);
        if fits { Self::Shuffled } else { Self::Staged }
    }
}

impl Shader {
    /// Binds `{prefix}data` and adds the functions that decode `format` from it.
    ///
    /// Every address that the kernel passes is a multiple of `alignment`, a power of two. Loads
    /// are as wide as that allows. A format with a lattice binds [`Context::lattice`] next.
    pub fn decoder(
        &mut self,
        prefix: &str,
        format: Format,
        source: Source,
        alignment: u32,
        lookup: Lookup,
    ) -> &mut Self {
        self.decoder_inputs(prefix, format, alignment);
        self.decoder_functions(prefix, format, source, alignment, lookup)
    }

    /// The bindings of [`Shader::decoder`].
    pub fn decoder_inputs(&mut self, prefix: &str, format: Format, alignment: u32) -> &mut Self {
        let (line, line_bytes) = line(alignment);
        self.input(&format!("{prefix}data"), line, line_bytes)
            .constant(&format!("{prefix}LINE_WORDS"), line_bytes / 4)
            .constant(&format!("{prefix}CLAMPED"), u32::from(loads_past_end(format, alignment)))
            .lattice_input(prefix, format)
    }

    /// Binds `{prefix}lattice`, if `format` has one.
    pub fn lattice_input(&mut self, prefix: &str, format: Format) -> &mut Self {
        if lattice(format).is_some() {
            self.input(&format!("{prefix}lattice"), "u32", 4);
        }
        self
    }

    /// The functions of [`Shader::decoder`], which read `{prefix}data` in lines of `{prefix}LINE_WORDS`.
    /// `{prefix}STAGED` tells whether `prepare` does anything.
    pub fn decoder_functions(
        &mut self,
        prefix: &str,
        format: Format,
        source: Source,
        alignment: u32,
        lookup: Lookup,
    ) -> &mut Self {
        let name = |suffix: &str| format!("{prefix}{suffix}");
        let mut files = vec![wgsl!("sources/fields")];
        self.template(prefix, wgsl!("sources/lines"));
        match source {
            Source::Buffer => files.push(wgsl!("sources/buffer")),
            Source::Spans { dense } => {
                self.constant(&name("DENSE"), dense);
                files.push(wgsl!("sources/spans"));
            }
            Source::Registers { runs, bytes } => {
                let run_alignment = 1 << (alignment | bytes).trailing_zeros();
                let line_bytes = line(alignment).1;
                let lines = (bytes + line_bytes.saturating_sub(run_alignment)).div_ceil(line_bytes);
                self.constant(&name("RUNS"), runs)
                    .constant(&name("RUN_BYTES"), bytes)
                    .constant(&name("RUN_ALIGNMENT"), run_alignment)
                    .constant(&name("RUN_WORDS"), lines * line_bytes / 4)
                    .template(prefix, wgsl!("sources/registers"));
            }
        }
        files.extend(layout(format));
        files.extend(match format {
            Format::MXFP4 => &[wgsl!("common/coded")][..],
            _ if format.is_quantized() => &[wgsl!("common/coded"), wgsl!("common/scaled")],
            _ => &[wgsl!("common/plain")],
        });

        if let Some(levels) = levels(format) {
            self.constant(&name("LEVELS"), bytemuck::cast::<_, [u32; 4]>(levels));
            files.push(wgsl!("codebooks/levels"));
        }
        if let Some(lattice) = lattice(format) {
            self.constant(&name("ENTRIES"), lattice.packed.len() as u32);
            files.push(wgsl!("codebooks/lattice"));
        }
        let has_codebook = staged_bytes(format) > 0;
        files.extend(match lookup {
            _ if !has_codebook => &[wgsl!("codebooks/none")][..],
            Lookup::Staged => &[wgsl!("codebooks/staged")],
            Lookup::Shuffled => &[wgsl!("codebooks/shuffled")],
            Lookup::InPlace => &[wgsl!("codebooks/none"), wgsl!("codebooks/in_place")],
        });

        self.constant(&name("ALIGNMENT"), alignment)
            .constant(&name("BLOCK_LEN"), format.block_len())
            .constant(&name("BLOCK_BYTES"), format.block_bytes())
            .constant(&name("STAGED"), has_codebook && lookup == Lookup::Staged)
            .include(wgsl!("common/format"));
        files.into_iter().fold(self, |shader, file| shader.instantiate(prefix, file))
    }
}

impl Context {
    /// The packed lattice of `format`, if it has one, for the binding that follows its data.
    pub(crate) fn lattice(&self, format: Format) -> Result<Option<Window>> {
        let upload = |lattice: &Lattice| {
            let region = self.upload(lattice.packed, 4)?;
            region.window(self.capabilities(), "the lattice", 0..region.len())
        };
        lattice(format).map(upload).transpose()
    }
}

/// Whether decoding from multiples of `alignment` loads words beyond those that it uses, at the end of
/// a row. Rows of a plain format that are no whole quads are read a quad at a time even so.
pub(crate) fn loads_past_end(format: Format, alignment: u32) -> bool {
    match format.is_quantized() {
        true => alignment == 1 || (alignment == 2 && format.block_bytes().is_multiple_of(4)),
        false => alignment < 4 * format.block_bytes(),
    }
}

/// The WGSL type and the bytes of the widest load from a multiple of `alignment`.
fn line(alignment: u32) -> (&'static str, u32) {
    match alignment {
        ..8 => ("array<u32, 1>", 4),
        8 => ("vec2<u32>", 8),
        _ => ("vec4<u32>", 16),
    }
}

/// The workgroup memory that a staged codebook takes.
pub(crate) fn staged_bytes(format: Format) -> u32 {
    let entry = match format {
        Format::IQ2_XXS | Format::IQ2_XS | Format::IQ2_S => 8,
        _ => 4,
    };
    let entries = lattice(format).map(|lattice| lattice.packed.len());
    entry * entries.or(levels(format).map(|levels| levels.len())).unwrap_or(0) as u32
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

/// The format's own file, then those that it shares with its family.
fn layout(format: Format) -> &'static [&'static str] {
    macro_rules! files {
        ($own:literal $(, $family:literal)*) => {
            &[wgsl!("formats/", $own) $(, wgsl!("formats/families/", $family))*]
        };
    }
    match format {
        Format::F32 => files!("f32"),
        Format::F16 => files!("f16"),
        Format::BF16 => files!("bf16"),
        Format::F8_E4M3 => files!("f8_e4m3"),
        Format::Q1_0 => files!("q1_0"),
        Format::Q2_0 => files!("q2_0"),
        Format::Q4_0 => files!("q4_0"),
        Format::Q4_1 => files!("q4_1"),
        Format::Q5_0 => files!("q5_0"),
        Format::Q5_1 => files!("q5_1"),
        Format::Q8_0 => files!("q8_0"),
        Format::Q8_1 => files!("q8_1"),
        Format::Q2_K => files!("q2_k"),
        Format::Q3_K => files!("q3_k"),
        Format::Q4_K => files!("q4_k", "k_affine"),
        Format::Q5_K => files!("q5_k", "k_affine"),
        Format::Q6_K => files!("q6_k"),
        Format::Q8_K => files!("q8_k"),
        Format::TQ1_0 => files!("tq1_0"),
        Format::TQ2_0 => files!("tq2_0"),
        Format::IQ1_S => files!("iq1_s", "iq1"),
        Format::IQ1_M => files!("iq1_m", "iq1"),
        Format::IQ2_XXS => files!("iq2_xxs", "iq2", "signs"),
        Format::IQ2_XS => files!("iq2_xs", "iq2", "signs"),
        Format::IQ2_S => files!("iq2_s", "iq2", "signs"),
        Format::IQ3_XXS => files!("iq3_xxs", "iq3", "signs"),
        Format::IQ3_S => files!("iq3_s", "iq3", "signs"),
        Format::IQ4_NL => files!("iq4_nl"),
        Format::IQ4_XS => files!("iq4_xs"),
        Format::MXFP4 => files!("mxfp4"),
        Format::NVFP4 => files!("nvfp4"),
    }
}
