//! Decoding a tensor, or rows gathered from it, to f32, f16 or bf16.

use std::ops::Range;

use bytemuck::Pod;

use super::launches::Launches;
use super::rows::{Rows, cut, ensure_indices, flat_shape, row_bytes, row_count};
use super::runs::{Run, upload_lattice};
use crate::error::{ensure_multiple, ensure_range};
use crate::gpu::{Kernel, Window, begin_pass};
use crate::shader::{Lookup, Shader, Source, WorkgroupMemory, lattice, wgsl_struct};
use crate::{Capabilities, Context, Error, Format, Region, Result, Tier};

const THREADS: u32 = 128;
/// Lines of 16 bytes that a thread writes.
const DEPTH: u32 = 2;

/// A type that tensors decode to: `f32`, or `f16` or `bf16` of the `half` crate.
pub trait Float: Pod {
    /// The format that has this type's bits.
    const FORMAT: Format;
}

impl Float for f32 {
    const FORMAT: Format = Format::F32;
}

impl Float for half::f16 {
    const FORMAT: Format = Format::F16;
}

impl Float for half::bf16 {
    const FORMAT: Format = Format::BF16;
}

/// What a [`Dequantize`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DequantizeDesc {
    /// The tensor's format.
    pub format: Format,
    /// Rows in the tensor.
    pub rows: u32,
    /// Elements in a row: a whole number of blocks.
    pub columns: u32,
    /// F32, F16 or BF16.
    pub output: Format,
    /// How many rows to gather through [`DequantizeBuffers::indices`]. `None` decodes them all.
    pub gather: Option<u32>,
}

impl DequantizeDesc {
    /// Decodes a whole tensor to f32.
    pub fn new(format: Format, rows: u32, columns: u32) -> Self {
        Self { format, rows, columns, output: Format::F32, gather: None }
    }

    fn output_rows(&self) -> u32 {
        self.gather.unwrap_or(self.rows)
    }

    fn output_row_bytes(&self) -> u64 {
        u64::from(self.columns) * u64::from(self.output.block_bytes())
    }

    /// A thread's run fills 16 bytes of the output, unless rows are no whole number of those.
    fn run(&self) -> Run {
        let whole_lines = self.output_row_bytes().is_multiple_of(16);
        let quads = if whole_lines { 4 / self.output.block_bytes() } else { 0 };
        Run { format: self.format, groups: 1, quads }
    }
}

/// The operands of a [`Dequantize`].
#[derive(Clone, Debug, Default)]
pub struct DequantizeBuffers {
    /// The tensor, as a GGUF file stores it.
    pub source: Region,
    /// The decoded rows, back to back.
    pub output: Region,
    /// A `u32` for each output row, if the plan gathers. An index past the tensor gives zeros.
    pub indices: Option<Region>,
}

/// A plan for decoding a tensor: checked and compiled.
///
/// f32 values are bit-equal to ggml's, except that a zero's sign may differ and an f32 subnormal
/// may become zero. f16 and bf16 values are those, rounded to nearest even.
#[derive(Clone, Debug)]
pub struct Dequantize {
    context: Context,
    desc: DequantizeDesc,
    row_bytes: u64,
    kernel: Kernel,
    lattice: Option<Window>,
}

/// A [`Dequantize`] with its buffers, ready to record.
#[derive(Clone, Debug)]
pub struct BoundDequantize(Launches);

wgsl_struct! {
    /// A dispatch sees some rows of each operand. A `skip` is the bytes from the start of a binding to
    /// the first of them.
    struct Params {
        /// The size of the output, and of one of its rows, in the kernel's units.
        units: u32,
        row_units: u32,
        output_skip: u32,
        indices_skip: u32,
        source_skip: u32,
        /// The rows of the tensor that are bound.
        source_first: u32,
        source_rows: u32,
        row_bytes: u32,
        tensor_rows: u32,
    }
}

pub(super) fn shader(capabilities: &Capabilities, desc: &DequantizeDesc) -> Shader {
    let run = desc.run();
    // A workgroup decodes too little to earn back staging a lattice.
    let lookup = lattice(desc.format).map_or(Lookup::Staged, |_| Lookup::InPlace);
    let root = if run.quads == 0 {
        "kernels/dequantize_unaligned.wgsl"
    } else {
        "kernels/dequantize.wgsl"
    };
    let mut shader = Shader::new(root, capabilities, Tier::Portable);
    run.add_to(&mut shader, Source::Spans { dense: run.is_dense() }, lookup)
        .unclamped(capabilities)
        .params::<Params>(&[])
        .workgroup_memory(WorkgroupMemory::default().codebook(desc.format, lookup))
        .constant("THREADS", capabilities.threads(THREADS))
        .constant("DEPTH", DEPTH)
        .constant("GATHER", desc.gather.is_some())
        .constant("OUTPUT_BYTES", desc.output.block_bytes())
        .constant("BF16", desc.output == Format::BF16)
        .constant("PACKS", desc.output == Format::F16 && capabilities.rounds_to_f16);
    shader
}

impl Dequantize {
    /// Checks `desc` and compiles its kernel.
    pub fn plan(context: &Context, desc: DequantizeDesc) -> Result<Self> {
        if !matches!(desc.output, Format::F32 | Format::F16 | Format::BF16) {
            let (operation, choices) = ("a decoded output", "F32, F16, BF16".to_owned());
            return Err(Error::UnsupportedFormat { operation, format: desc.output, choices });
        }
        let row_bytes = row_bytes(desc.format, desc.columns)?;
        if desc.gather.is_some() {
            ensure_range("the number of rows to gather from", desc.rows, 1..=u32::MAX.into())?;
        }
        let kernel = context.compile(&shader(context.capabilities(), &desc))?;
        let lattice = upload_lattice(context, desc.format)?;
        Ok(Self { context: context.clone(), desc, row_bytes, kernel, lattice })
    }

    /// The size of the output.
    pub fn output_bytes(&self) -> u64 {
        u64::from(self.desc.output_rows()) * self.desc.output_row_bytes()
    }

    /// Checks `buffers` and binds them.
    pub fn bind(&self, buffers: DequantizeBuffers) -> Result<BoundDequantize> {
        let (desc, capabilities, run) = (&self.desc, self.context.capabilities(), self.desc.run());
        ensure_indices(&buffers.indices, desc.gather.is_some())?;
        let rows =
            |what, region, len, alignment| Rows::packed(capabilities, what, region, len, alignment);
        let unit_bytes = run.len() * desc.output.block_bytes();
        let source = rows("the source", &buffers.source, self.row_bytes, run.alignment());
        let output = rows("the output", &buffers.output, desc.output_row_bytes(), unit_bytes);
        let indices = buffers.indices.as_ref().map(|region| rows("the indices", region, 4, 4));
        source.check(desc.rows)?;
        indices.iter().chain([&output]).try_for_each(|rows| rows.check(desc.output_rows()))?;
        output.check_apart(indices.into_iter().chain([source]))?;

        let thread_bytes = if run.quads == 0 { 4 } else { 16 * DEPTH };
        let workgroup_bytes = u64::from(capabilities.threads(THREADS) * thread_bytes);
        let mut launches = Launches::default();
        let mut launch = |from: &Range<u32>, to: &Range<u32>| {
            let (source, bytes) = (source.window(from)?, to.len() as u64 * output.len);
            let output = output.window(to)?;
            let indices = indices.map(|indices| indices.window(to)).transpose()?;
            let params = Params {
                units: (bytes / u64::from(unit_bytes)) as u32,
                row_units: desc.columns / run.len(),
                output_skip: output.skip,
                indices_skip: indices.as_ref().map_or(0, |indices| indices.skip),
                source_skip: source.skip,
                source_first: from.start,
                source_rows: from.len() as u32,
                row_bytes: self.row_bytes as u32,
                tensor_rows: desc.rows,
            };
            let dispatch = self
                .context
                .bind(&self.kernel)
                .params(&params)
                .storage("w_data", &source)
                .storage("w_lattice", &self.lattice)
                .storage("indices", &indices)
                .storage("output", &output)
                .finish()?;
            let workgroups = (u64::from(output.skip % 4) + bytes).div_ceil(workgroup_bytes);
            launches.push(&self.context, dispatch, workgroups)
        };
        let most = (capabilities.max_workgroups() * workgroup_bytes).saturating_sub(2) / output.len;
        match indices {
            None => {
                cut([source, output], desc.rows, most)?.iter().try_for_each(|r| launch(r, r))?;
            }
            Some(indices) => {
                let sources = cut([source], desc.rows, u64::MAX)?;
                for to in cut([indices, output], desc.output_rows(), most)? {
                    sources.iter().try_for_each(|from| launch(from, &to))?;
                }
            }
        }
        Ok(BoundDequantize(launches))
    }
}

impl BoundDequantize {
    /// Records the decoding.
    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>) {
        self.0.record(pass);
    }

    /// [`BoundDequantize::record`], in a pass of its own.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        self.record(&mut begin_pass(encoder));
    }
}

impl Context {
    /// Decodes whole blocks of `format` on the GPU.
    ///
    /// ```
    /// use wgquant::{Context, Format, Options};
    ///
    /// let context = Context::open_blocking(&Options::default())?;
    /// // A scale of 0.5, and 32 codes of 3.
    /// let block = [&[0x00, 0x38][..], &[3; 32]].concat();
    /// assert_eq!(context.dequantize_blocking::<f32>(Format::Q8_0, &block)?, [1.5; 32]);
    /// # Ok::<(), wgquant::Error>(())
    /// ```
    pub async fn dequantize<T: Float>(&self, format: Format, bytes: &[u8]) -> Result<Vec<T>> {
        let (len, block_bytes) = (bytes.len() as u64, u64::from(format.block_bytes()));
        ensure_multiple("the size of the blocks", len, block_bytes)?;
        let (rows, columns) =
            flat_shape(format, len / block_bytes * u64::from(format.block_len()))?;
        self.decode(DequantizeDesc::new(format, rows, columns), bytes, None).await
    }

    /// Decodes the rows at `indices` of a tensor whose rows have `columns` elements, on the GPU.
    /// An index past the tensor gives zeros.
    pub async fn gather<T: Float>(
        &self,
        format: Format,
        bytes: &[u8],
        columns: u32,
        indices: &[u32],
    ) -> Result<Vec<T>> {
        let rows = row_count("the size of the tensor", bytes.len(), row_bytes(format, columns)?)?;
        let gather = Some(row_count("the number of indices", indices.len(), 1)?);
        let desc = DequantizeDesc { gather, ..DequantizeDesc::new(format, rows, columns) };
        self.decode(desc, bytes, Some(self.upload(indices, 4)?)).await
    }

    /// [`Context::dequantize`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn dequantize_blocking<T: Float>(&self, format: Format, bytes: &[u8]) -> Result<Vec<T>> {
        pollster::block_on(self.dequantize(format, bytes))
    }

    /// [`Context::gather`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn gather_blocking<T: Float>(
        &self,
        format: Format,
        bytes: &[u8],
        columns: u32,
        indices: &[u32],
    ) -> Result<Vec<T>> {
        pollster::block_on(self.gather(format, bytes, columns, indices))
    }

    async fn decode<T: Float>(
        &self,
        desc: DequantizeDesc,
        bytes: &[u8],
        indices: Option<Region>,
    ) -> Result<Vec<T>> {
        let plan = Dequantize::plan(self, DequantizeDesc { output: T::FORMAT, ..desc })?;
        let source = self.upload(bytes, plan.row_bytes)?;
        let output = self.allocate(plan.output_bytes(), plan.desc.output_row_bytes())?;
        let bound = plan.bind(DequantizeBuffers { source, output: output.clone(), indices })?;
        self.run_launches(&bound.0, &output).await
    }
}
