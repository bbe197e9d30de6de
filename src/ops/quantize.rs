//! Quantizing rows of f32 on the GPU, into chosen rows of a tensor.

use std::ops::Range;

use super::rows::{Rows, cut, ensure_indices, flat_shape, row_bytes};
use crate::error::{ensure_multiple, ensure_range};
use crate::gpu::{Dispatch, Kernel, begin_pass};
use crate::shader::{MAX_RECORDED, Shader, wgsl_struct};
use crate::{Capabilities, Context, Format, Region, Result, Tier};

/// Few threads a workgroup, so that one token's blocks spread over several compute units.
pub(super) const THREADS: u32 = 32;

/// What a [`Quantize`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuantizeDesc {
    /// The destination's format: one of [`Format::CACHE`].
    pub format: Format,
    /// Elements in a row: a whole number of blocks.
    pub columns: u32,
    /// Rows in the source: the most that one recording writes.
    pub source_rows: u32,
    /// Rows in the destination.
    pub destination_rows: u32,
    /// Bytes from one destination row to the next, an even number. `None` packs them.
    pub stride: Option<u32>,
    /// Whether [`QuantizeBuffers::indices`] places the rows. If not, they are consecutive.
    pub indexed: bool,
}

impl QuantizeDesc {
    /// Quantizes a whole tensor into one of the same shape.
    pub fn new(format: Format, rows: u32, columns: u32) -> Self {
        let (source_rows, destination_rows) = (rows, rows);
        Self { format, columns, source_rows, destination_rows, stride: None, indexed: false }
    }

    /// Elements that one thread encodes.
    fn unit_len(&self) -> u32 {
        if self.format.is_quantized() {
            self.format.block_len()
        } else if self.columns.is_multiple_of(4) {
            4
        } else {
            1
        }
    }
}

/// The operands of a [`Quantize`].
#[derive(Clone, Debug, Default)]
pub struct QuantizeBuffers {
    /// Rows of f32, back to back.
    pub source: Region,
    /// The rows written to. Other rows, and the bytes between rows, stay as they are.
    pub destination: Region,
    /// A `u32` for each source row, if the plan is indexed: its row in the destination.
    ///
    /// A row whose index lies past the destination is skipped. A row that two indices name ends
    /// up with a mixture of their bytes.
    pub indices: Option<Region>,
}

/// A plan for quantizing rows: checked and compiled.
///
/// The bytes are those of [`cpu::quantize`](crate::cpu::quantize), except that a value within a
/// few ULP of a tie may take the neighbouring code or scale.
#[derive(Clone, Debug)]
pub struct Quantize {
    context: Context,
    desc: QuantizeDesc,
    row_bytes: u64,
    stride: u64,
    kernel: Kernel,
}

/// A [`Quantize`] with its buffers, ready to record.
#[derive(Clone, Debug)]
pub struct BoundQuantize {
    plan: Quantize,
    launches: Vec<Launch>,
}

#[derive(Clone, Debug)]
struct Launch {
    dispatch: Dispatch,
    source: Range<u32>,
    destination: Range<u32>,
}

wgsl_struct! {
    /// A dispatch sees some rows of each operand. A `skip` is the bytes from the start of a binding to
    /// the first of them.
    struct Params {
        row_units: u32,
        source_first: u32,
        source_rows: u32,
        source_skip: u32,
        indices_skip: u32,
        destination_first: u32,
        destination_rows: u32,
        destination_skip: u32,
        /// Bytes from one row of the destination to the next.
        stride: u32,
    }
}

pub(super) fn shader(capabilities: &Capabilities, desc: &QuantizeDesc) -> Shader {
    let mut shader = Shader::new("kernels/quantize.wgsl", capabilities, Tier::Portable);
    shader
        .unclamped(capabilities)
        .params::<Params>(&["first_row", "row_count"])
        .encoder(desc.format, desc.unit_len())
        .value("source_type", if desc.unit_len() == 1 { "f32" } else { "vec4<f32>" })
        .constant("THREADS", capabilities.threads(THREADS))
        .constant("INDEXED", desc.indexed);
    shader
}

impl Quantize {
    /// Checks `desc` and compiles its kernel.
    pub fn plan(context: &Context, desc: QuantizeDesc) -> Result<Self> {
        desc.format.ensure_cache("quantizing")?;
        let row_bytes = row_bytes(desc.format, desc.columns)?;
        let stride = desc.stride.map_or(row_bytes, u64::from);
        ensure_range("the destination's stride", stride, row_bytes..=u32::MAX.into())?;
        ensure_multiple("the destination's stride", stride, 2u32)?;
        ensure_range("the number of source rows", desc.source_rows, 0..=MAX_RECORDED.into())?;
        let kernel = context.compile(&shader(context.capabilities(), &desc))?;
        Ok(Self { context: context.clone(), desc, row_bytes, stride, kernel })
    }

    /// The bytes from the start of the destination's first row to the end of its last.
    pub fn destination_bytes(&self) -> u64 {
        let last = self.desc.destination_rows.checked_sub(1);
        last.map_or(0, |last| u64::from(last) * self.stride + self.row_bytes)
    }

    /// Checks `buffers` and binds them.
    pub fn bind(&self, buffers: QuantizeBuffers) -> Result<BoundQuantize> {
        let (desc, capabilities) = (&self.desc, self.context.capabilities());
        ensure_indices(&buffers.indices, desc.indexed)?;
        let rows =
            |what, region, len, alignment| Rows::packed(capabilities, what, region, len, alignment);
        let alignment = 4 * desc.unit_len().min(4);
        let source = rows("the source", &buffers.source, 4 * u64::from(desc.columns), alignment);
        let indices = buffers.indices.as_ref().map(|region| rows("the indices", region, 4, 4));
        let inputs = || [source].into_iter().chain(indices);
        let destination = rows("the destination", &buffers.destination, self.row_bytes, 2);
        let destination = Rows { stride: self.stride, ..destination };
        inputs().try_for_each(|input| input.check(desc.source_rows))?;
        destination.check(desc.destination_rows)?;
        destination.check_apart(inputs())?;

        let most = capabilities.max_workgroups() * self.threads() / u64::from(self.row_units());
        let destination_pieces = cut([destination], desc.destination_rows, u64::MAX)?;
        let mut launches = Vec::new();
        for from in cut(inputs(), desc.source_rows, most)? {
            self.grid(from.len() as u32)?;
            let source = source.window(&from)?;
            let indices = indices.map(|indices| indices.window(&from)).transpose()?;
            for to in &destination_pieces {
                let destination = destination.window(to)?;
                let params = Params {
                    row_units: self.row_units(),
                    source_first: from.start,
                    source_rows: from.len() as u32,
                    source_skip: source.skip,
                    indices_skip: indices.as_ref().map_or(0, |indices| indices.skip),
                    destination_first: to.start,
                    destination_rows: to.len() as u32,
                    destination_skip: destination.skip,
                    stride: self.stride as u32,
                };
                let dispatch = self
                    .context
                    .bind(&self.kernel)
                    .params(&params)
                    .storage("source", &source)
                    .storage("destination", &destination)
                    .storage("indices", &indices)
                    .finish()?;
                launches.push(Launch { dispatch, source: from.clone(), destination: to.clone() });
            }
        }
        Ok(BoundQuantize { plan: self.clone(), launches })
    }

    fn threads(&self) -> u64 {
        self.context.capabilities().threads(THREADS).into()
    }

    fn row_units(&self) -> u32 {
        self.desc.columns / self.desc.unit_len()
    }

    fn grid(&self, rows: u32) -> Result<[u32; 3]> {
        let units = u64::from(rows) * u64::from(self.row_units());
        self.context.capabilities().grid(units.div_ceil(self.threads()))
    }
}

impl BoundQuantize {
    /// Records quantizing the first `rows` rows of the source.
    ///
    /// Row `i` goes to row `first_row + i` of the destination, or to `first_row + indices[i]`.
    pub fn record(
        &self,
        pass: &mut wgpu::ComputePass<'_>,
        first_row: u32,
        rows: u32,
    ) -> Result<()> {
        let (desc, consecutive) = (&self.plan.desc, !self.plan.desc.indexed);
        ensure_range("the first row", first_row, 0..=MAX_RECORDED.into())?;
        ensure_range("the number of rows", rows, 0..=desc.source_rows.into())?;
        if consecutive {
            let end = first_row + rows;
            ensure_range("the end of the rows written", end, 0..=desc.destination_rows.into())?;
        }
        for Launch { dispatch, source, destination } in &self.launches {
            let end = source.end.min(rows);
            let missed =
                destination.end <= first_row + source.start || first_row + end <= destination.start;
            if source.start < end && !(consecutive && missed) {
                dispatch.record(pass, [first_row, rows], self.plan.grid(end - source.start)?);
            }
        }
        Ok(())
    }

    /// [`BoundQuantize::record`], in a pass of its own.
    pub fn encode(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        first_row: u32,
        rows: u32,
    ) -> Result<()> {
        self.record(&mut begin_pass(encoder), first_row, rows)
    }
}

impl Context {
    /// Quantizes whole blocks of `values` on the GPU, to one of [`Format::CACHE`].
    pub async fn quantize(&self, format: Format, values: &[f32]) -> Result<Vec<u8>> {
        let (rows, columns) = flat_shape(format, values.len() as u64)?;
        let plan = Quantize::plan(self, QuantizeDesc::new(format, rows, columns))?;
        let source = self.upload(values, 4 * u64::from(columns))?;
        let destination = self.allocate(plan.destination_bytes(), plan.row_bytes)?;
        let buffers = QuantizeBuffers { source, destination: destination.clone(), indices: None };
        let bound = plan.bind(buffers)?;
        self.run(|pass| bound.record(pass, 0, rows)).await?;
        self.download(&destination).await
    }

    /// [`Context::quantize`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn quantize_blocking(&self, format: Format, values: &[f32]) -> Result<Vec<u8>> {
        pollster::block_on(self.quantize(format, values))
    }
}
