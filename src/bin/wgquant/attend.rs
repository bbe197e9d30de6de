//! `wgquant attend`: runs an attention case from a GGUF file, and saves the output for NumPy.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use npyz::WriterBuilder;
use wgquant::gguf::Model;
use wgquant::tuning::Knobs;
use wgquant::{Attention, AttentionCase, PlanOptions, compare};

use crate::gpu_args::GpuArgs;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file with the tensors q and k, and optionally v, mask, sinks and expected
    #[arg(value_name = "CASE.gguf")]
    case: PathBuf,
    /// Where to save the output: f32, [sequences, queries, heads, dv]
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,
    /// Override the kernel's configuration, as in "q=2,ne=4"
    #[arg(long)]
    knobs: Option<Knobs>,
    #[command(flatten)]
    gpu: GpuArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let model = Model::open(&args.case)?;
    let case = AttentionCase::read(&model)
        .with_context(|| format!("{:?} is no attention case", args.case))?;
    let mut output = Output::create(&args.output, model.paths())?;
    let is_npy = args.output.extension().is_some_and(|name| name.eq_ignore_ascii_case("npy"));
    ensure!(is_npy, "{:?} must end in .npy, since the output is a NumPy file", args.output);

    let desc = &case.desc;
    let options = PlanOptions { knobs: args.knobs.unwrap_or_default(), min_keys: desc.keys };
    let plan = Attention::plan_with(&args.gpu.open()?, desc, &options)?;
    let values = plan.run_blocking(&case.data())?.values;

    let shape = [desc.sequences, desc.queries, desc.heads, desc.dv].map(u64::from);
    let mut bytes = Vec::new();
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(&mut bytes).begin_nd()?;
    writer.extend(values.iter().copied())?;
    writer.finish()?;
    output.write_all(&bytes)?;
    output.commit()?;

    outln!("Configuration: {}", plan.choice(desc.keys))?;
    if let Some(expected) = &case.expected {
        outln!("Against `expected`: {}", compare(&values, expected, desc.dv as usize)?)?;
    }
    Ok(())
}
