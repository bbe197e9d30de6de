//! The formats' WGSL, for shaders of the caller's own.

use crate::error::ensure;
use crate::gpu::decoder::{self, Lookup};
use crate::gpu::{Shader, Source, wgsl};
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
        decoder::lattice(self.format).map(|lattice| bytemuck::cast_slice(lattice.packed))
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
    let capabilities = Capabilities::portable(wgpu::Backend::BrowserWebGpu);
    let mut shader = Shader::new("wgquant decoders", &capabilities, Tier::Portable);
    let source = Source::Spans { dense: false };
    let mut bindings = String::new();
    for (index, tensor) in decoders.iter().enumerate() {
        let Decoder { prefix, format, group, binding } = *tensor;
        let valid = prefix.starts_with(|c: char| c.is_ascii_alphabetic())
            && prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (what, shown) = ("a decoder's prefix", format!("{prefix:?}"));
        ensure(valid, what, &shown, "must be a letter, then letters, digits or underscores")?;
        let repeated = decoders[..index].iter().any(|earlier| earlier.prefix == prefix);
        ensure(!repeated, what, &shown, "another decoder has it too")?;

        let alignment = 1 << format.block_bytes().trailing_zeros().min(2);
        let data = ("data", "array<u32, 1>");
        let inputs = [data].into_iter().chain(tensor.codebook().map(|_| ("lattice", "u32")));
        for (binding, (name, element)) in (u64::from(binding)..).zip(inputs) {
            bindings += &format!("@group({group}) @binding({binding}) var<storage, read> ");
            bindings += &format!("{prefix}{name}: array<{element}>;\n");
        }
        shader
            .constant(&format!("{prefix}LINE_WORDS"), 1)
            .constant(
                &format!("{prefix}CLAMPED"),
                u32::from(decoder::loads_past_end(format, alignment)),
            )
            .decoder_functions(prefix, format, source, alignment, Lookup::InPlace)
            .instantiate(prefix, wgsl!("common/decode4"));
    }
    Ok(bindings + &shader.source())
}
