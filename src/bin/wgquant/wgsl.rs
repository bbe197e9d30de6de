//! `wgquant wgsl`: the kernels that a kind of device would run, as text.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use wgquant::tuning::AppleSku;
use wgquant::{Capabilities, KernelSource, kernels};

#[derive(clap::Args)]
pub struct Args {
    /// The kernel to print, by its name in the list [default: list them all]
    #[arg(value_name = "KERNEL")]
    name: Vec<String>,
    /// nvidia, amd, adreno, windows, browser, portable, or a Mac's chip such as m4_max
    #[arg(long, value_parser = target)]
    target: Capabilities,
    /// Write every kernel to this folder, as in attention-vec-Q4_0.wgsl
    #[arg(long, value_name = "FOLDER", conflicts_with = "name")]
    out: Option<PathBuf>,
}

fn target(name: &str) -> anyhow::Result<Capabilities> {
    Ok(match name.trim().to_lowercase().as_str() {
        "nvidia" => Capabilities::nvidia(),
        "amd" => Capabilities::amd(),
        "adreno" => Capabilities::adreno(),
        "windows" => Capabilities::windows(),
        "browser" => Capabilities::browser(Some(32)),
        "portable" => Capabilities::browser(None),
        _ => {
            let sku = name.parse::<AppleSku>();
            Capabilities::mac(sku.map_err(|error| {
                anyhow::anyhow!(
                    "it is not nvidia, amd, adreno, windows, browser or portable, and {error}"
                )
            })?)
        }
    })
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let all = kernels(&args.target)?;
    if let Some(folder) = &args.out {
        return write_all(&all, folder);
    }
    if args.name.is_empty() {
        return Ok(all.iter().try_for_each(|kernel| outln!("{}", kernel.name))?);
    }
    let name = args.name.join(" ");
    let found = all.iter().find(|kernel| kernel.name.eq_ignore_ascii_case(name.trim()));
    let kernel = found.with_context(|| {
        format!("this target has no kernel {name:?}; leave the name out to list them")
    })?;
    Ok(outln!("{}", kernel.wgsl.trim_end())?)
}

fn write_all(kernels: &[KernelSource], folder: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    kernels.iter().try_for_each(|kernel| {
        let path = folder.join(format!("{}.wgsl", kernel.name.replace(' ', "-")));
        fs::write(&path, &kernel.wgsl).with_context(|| format!("cannot write {}", path.display()))
    })
}
