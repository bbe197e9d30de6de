//! `wgquant dequant`: a model's tensors as plain floats, in a safetensors or NumPy file.

mod header;
mod stream;

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use wgquant::Format;
use wgquant::gguf::{Model, Tensor, TensorType};

use crate::gpu_args::GpuArgs;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file, or any part of a split model
    #[arg(value_name = "MODEL.gguf")]
    model: PathBuf,
    /// Take only this tensor; repeat it for more [default: all]
    #[arg(long, value_name = "NAME")]
    tensor: Vec<String>,
    /// The type to decode to. Integer and F64 tensors stay as they are
    #[arg(long, default_value = "f32", ignore_case = true)]
    dtype: Dtype,
    /// A .safetensors file, or a .npy file for a single tensor
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    gpu: GpuArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dtype {
    F32,
    F16,
    Bf16,
}

/// A tensor, and what it becomes.
struct Conversion<'a> {
    tensor: &'a Tensor,
    /// A plain type.
    to: TensorType,
}

impl<'a> Conversion<'a> {
    fn new(tensor: &'a Tensor, dtype: Dtype) -> Self {
        let to = match (tensor.ty, dtype) {
            (TensorType::Format(_), Dtype::F32) => TensorType::Format(Format::F32),
            (TensorType::Format(_), Dtype::F16) => TensorType::Format(Format::F16),
            (TensorType::Format(_), Dtype::Bf16) => TensorType::Format(Format::BF16),
            (other, _) => other,
        };
        Self { tensor, to }
    }

    fn element_bytes(&self) -> u64 {
        header::dtype(self.to).bitsize() as u64 / 8
    }

    fn output_bytes(&self) -> u64 {
        self.tensor.elements() * self.element_bytes()
    }

    /// The sizes in NumPy's order, the reverse of GGUF's.
    fn shape(&self) -> impl Iterator<Item = u64> {
        self.tensor.dims.iter().rev().copied()
    }
}

pub fn run(args: &Args) -> Result<()> {
    let model = Model::open(&args.model)?;
    let mut seen = HashSet::new();
    let named = args.tensor.iter().filter(|name| seen.insert(*name));
    let tensors = match args.tensor.is_empty() {
        true => model.header().tensors().iter().collect(),
        false => named.map(|name| model.header().tensor(name)).collect::<Result<Vec<_>, _>>()?,
    };
    let mut conversions: Vec<_> = tensors.iter().map(|t| Conversion::new(t, args.dtype)).collect();
    // The widest elements go first, which leaves every tensor aligned.
    conversions.sort_by_key(|conversion| std::cmp::Reverse(conversion.element_bytes()));

    let extension = args.output.extension().unwrap_or_default().to_ascii_lowercase();
    let header = match extension.to_str() {
        Some("safetensors") => header::safetensors(&conversions)?,
        Some("npy") => header::npy(&conversions)?,
        _ => bail!("{:?} must end in .safetensors or .npy, which picks its format", args.output),
    };
    let mut output = Output::create(&args.output, model.paths())?;
    let context = args.gpu.open()?;
    output.write_all(&header)?;
    stream::convert(&context, &model, &conversions, &mut output)?;
    output.commit()?;

    let size = indicatif::BinaryBytes(conversions.iter().map(Conversion::output_bytes).sum());
    let plural = if conversions.len() == 1 { "" } else { "s" };
    Ok(outln!("Wrote {} tensor{plural}, {size}, to {:?}", conversions.len(), args.output)?)
}
