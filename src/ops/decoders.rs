//! The formats' WGSL, for shaders of the caller's own.

use crate::error::ensure;
use crate::shader::{self, Decoding, Lookup, Operand, Shader, Source};
use crate::{Capabilities, Format, Result, Tier};

/// A quantized tensor that a shader of yours reads. [`decoder_wgsl`] gives the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoder<'a> {
    /// What its names start with, such as `weights_`.
    pub prefix: &'a str,
    /// The tensor's format.
    pub format: Format,
    /// The bind group of its read-only storage bindings.
    pub group: u32,
    /// The binding of the tensor's bytes. A [codebook](Decoder::codebook) has the next.
    pub binding: u32,
}

impl Decoder<'_> {
    /// The bytes to bind at `binding + 1`, if the format has a lattice: IQ1, IQ2 and IQ3 do.
    pub fn codebook(&self) -> Option<&'static [u8]> {
        shader::lattice(self.format).map(|lattice| bytemuck::cast_slice(lattice.packed))
    }
}

/// WGSL that declares the bindings of `decoders`, and gives each of them
///
/// ```text
/// const {prefix}BLOCK_LEN: u32
/// const {prefix}BLOCK_BYTES: u32
/// fn {prefix}decode4(start: u32, element: u32) -> vec4<f32>
/// ```
///
/// `decode4` returns four elements, from a multiple of four, of the blocks that begin at byte `start`
/// of the binding. `start` is a whole number of blocks past a multiple of 4, as a row's is.
///
/// Join the text to your shader's, once. It needs no optional feature, workgroup memory or barrier,
/// and works in any stage. Its helpers take a few names without a prefix, such as `Quad` and `Scale`.
///
/// ```
/// use wgquant::{Decoder, Format};
///
/// let weights = Decoder { prefix: "weights_", format: Format::IQ2_XS, group: 0, binding: 0 };
/// assert!(wgquant::decoder_wgsl(&[weights])?.contains("fn weights_decode4("));
/// assert_eq!(weights.codebook().map(<[u8]>::len), Some(1024));
/// # Ok::<(), wgquant::Error>(())
/// ```
pub fn decoder_wgsl(decoders: &[Decoder<'_>]) -> Result<String> {
    let mut operands = Vec::new();
    for (index, tensor) in decoders.iter().enumerate() {
        let Decoder { prefix, format, group, binding } = *tensor;
        let valid = prefix.starts_with(|c: char| c.is_ascii_alphabetic())
            && prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (what, shown) = ("a decoder's prefix", format!("{prefix:?}"));
        ensure(valid, what, &shown, "must be a letter, then letters, digits or underscores")?;
        let repeated = decoders[..index].iter().any(|earlier| earlier.prefix == prefix);
        ensure(!repeated, what, &shown, "another decoder has it too")?;

        let alignment = 1 << format.block_bytes().trailing_zeros().min(2);
        let (source, lookup) = (Source::Spans { dense: false }, Lookup::InPlace);
        let mut operand = Operand::new(prefix, Decoding { format, source, alignment, lookup });
        operand.value("group", group).value("binding", binding);
        operands.push(operand);
    }
    let capabilities = Capabilities::browser(None);
    let mut shader = Shader::new("lib/user_decoders.wgsl", &capabilities, Tier::Portable);
    Ok(shader.operands(operands).source())
}
