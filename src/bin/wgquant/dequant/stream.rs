//! Converting tensors a chunk at a time, in memory that does not grow with the model.
//!
//! Each worker reads a chunk, decodes it, and writes it straight from the GPU's staging buffer. The
//! output file goes round the workers in turn, so one writes while the others read and decode.

use std::io::Write;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressStyle};
use wgquant::gguf::{Model, TensorType};
use wgquant::{Context, Dequantize, DequantizeBuffers, DequantizeDesc, Format, Region};

use super::Conversion;
use crate::output::Output;

const WORKERS: usize = 4;
/// Elements in a chunk.
const CHUNK: u64 = 1 << 21;
/// A chunk is decoded as rows of this many elements: whole blocks of any format.
const ROW: u32 = 256;

/// Appends the bytes of `conversions` to `output`.
pub fn convert(
    context: &Context,
    model: &Model,
    conversions: &[Conversion<'_>],
    output: &mut Output,
) -> Result<()> {
    let template = "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left";
    let progress = ProgressBar::new(conversions.iter().map(Conversion::output_bytes).sum())
        .with_style(ProgressStyle::with_template(template)?);
    let chunks = conversions.iter().flat_map(|conversion| {
        let len = conversion.tensor.elements();
        (0..len).step_by(CHUNK as usize).map(move |at| (conversion, at..len.min(at + CHUNK)))
    });

    let (mut nexts, turns): (Vec<_>, Vec<_>) = (0..WORKERS).map(|_| mpsc::channel()).unzip();
    nexts[0].send(output).expect("its receiver is at hand");
    nexts.rotate_left(1);
    let result = std::thread::scope(|scope| {
        let spawn = |(index, (turn, next))| {
            let (chunks, progress) = (chunks.clone().skip(index).step_by(WORKERS), &progress);
            scope.spawn(move || Worker::new(context, model, turn, next)?.run(chunks, progress))
        };
        let workers: Vec<_> = turns.into_iter().zip(nexts).enumerate().map(spawn).collect();
        let join = |worker: std::thread::ScopedJoinHandle<'_, _>| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        workers.into_iter().try_for_each(join)
    });
    progress.finish_and_clear();
    result
}

struct Worker<'a> {
    context: &'a Context,
    model: &'a Model,
    /// The output arrives here when it is this worker's turn. It never does once another has failed.
    turn: Receiver<&'a mut Output>,
    next: Sender<&'a mut Output>,
    bytes: Vec<u8>,
    source: Region,
    decoded: Region,
}

impl<'a> Worker<'a> {
    fn new(
        context: &'a Context,
        model: &'a Model,
        turn: Receiver<&'a mut Output>,
        next: Sender<&'a mut Output>,
    ) -> Result<Self> {
        let (source, decoded) = (context.allocate(4 * CHUNK, 4)?, context.allocate(4 * CHUNK, 4)?);
        Ok(Self { context, model, turn, next, bytes: Vec::new(), source, decoded })
    }

    fn run(
        mut self,
        chunks: impl Iterator<Item = (&'a Conversion<'a>, Range<u64>)>,
        progress: &ProgressBar,
    ) -> Result<()> {
        for (conversion, elements) in chunks {
            let len = (elements.end - elements.start) * conversion.element_bytes();
            let converted = self.convert(conversion, elements);
            let name = &conversion.tensor.name;
            let Some(output) = converted.with_context(|| format!("tensor {name:?}"))? else {
                break;
            };
            progress.inc(len);
            // The next worker may have finished.
            let _ = self.next.send(output);
        }
        Ok(())
    }

    /// Writes one chunk and gives the output back, unless another worker has failed.
    fn convert(
        &mut self,
        conversion: &Conversion<'_>,
        elements: Range<u64>,
    ) -> Result<Option<&'a mut Output>> {
        let Conversion { tensor, to } = *conversion;
        let offset = |element: u64| match tensor.ty {
            TensorType::Format(format) => format.bytes_for(element),
            _ => Ok(element * conversion.element_bytes()),
        };
        let start = offset(elements.start)?;
        self.bytes.resize((offset(elements.end)? - start) as usize, 0);
        self.model.read_into(tensor, start, &mut self.bytes)?;

        let (mut output, mut written) = (None, Ok(()));
        let mut write = |bytes: &[u8]| {
            output = output.take().or_else(|| self.turn.recv().ok());
            if let (Some(output), Ok(())) = (&mut output, &written) {
                written = output.write_all(bytes);
            }
        };
        match (tensor.ty, to) {
            (TensorType::Format(from), TensorType::Format(to)) if from != to => {
                let decoded = self.decode(from, to, elements.end - elements.start)?;
                pollster::block_on(self.context.read(&decoded, write))?;
            }
            _ => write(&self.bytes),
        }
        Ok(written.map(|()| output)?)
    }

    /// Decodes `bytes`. A last row that they do not fill is decoded too, and left out of the result.
    fn decode(&self, format: Format, output: Format, elements: u64) -> wgquant::Result<Region> {
        let rows = elements.div_ceil(ROW.into()) as u32;
        let desc = DequantizeDesc { output, ..DequantizeDesc::new(format, rows, ROW) };
        let bound = Dequantize::plan(self.context, desc)?.bind(DequantizeBuffers {
            source: self.source.clone(),
            output: self.decoded.clone(),
            indices: None,
        })?;
        self.context.write(&self.source, &self.bytes)?;
        self.context.run_blocking(|pass| {
            bound.record(pass);
            Ok(())
        })?;
        Ok(self.decoded.slice(0..output.bytes_for(elements)?))
    }
}
