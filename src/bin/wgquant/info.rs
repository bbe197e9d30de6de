//! `wgquant info`: every adapter, and what the other commands would make of the chosen one.

use std::io;

use wgquant::tuning::AppleGpu;
use wgquant::{Capabilities, Context, wgpu};

use crate::gpu_args::GpuArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    gpu: GpuArgs,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let instance = Context::instance();
    for adapter in pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all())) {
        let info = adapter.get_info();
        outln!("Adapter: {} ({:?}, {:?})", info.name, info.backend, info.device_type)?;
        field("driver", format!("{} {}", info.driver, info.driver_info))?;
        describe(AppleGpu::from_adapter_name(&info.name), adapter.features(), &adapter.limits())?;
    }

    let context = args.gpu.open()?;
    let (info, capabilities) = (context.adapter_info(), context.capabilities());
    outln!("In use: {} ({:?})", info.name, info.backend)?;
    field("tier", capabilities.tier)?;
    field("subgroup width", capabilities.subgroup_width)?;
    field("matrix size", capabilities.matrix_size)?;
    field("workgroups wait", yes_or_no(capabilities.workgroups_wait))?;
    let hardware = &capabilities.hardware;
    field("vendor", hardware.vendor)?;
    field("cores", hardware.cores)?;
    field("core registers", hardware.core_registers)?;
    field("thread registers", hardware.thread_registers)?;
    field("core memory", indicatif::BinaryBytes(hardware.core_memory.into()))?;
    field("native dot4", yes_or_no(hardware.native_dot4))?;
    field("profile", profile(capabilities))?;
    Ok(describe(capabilities.apple, context.device().features(), &capabilities.limits)?)
}

/// How many shapes the profile has, and how many of them need tuning again.
fn profile(capabilities: &Capabilities) -> String {
    let Some(profile) = &capabilities.profile else {
        return "none".to_owned();
    };
    match (profile.all_shapes().len(), profile.stale_shapes(capabilities).len()) {
        (shapes, 0) => format!("{shapes} shapes"),
        (shapes, stale) => format!("{shapes} shapes, {stale} with stale entries"),
    }
}

/// Prints the features and limits that bear on compute kernels.
fn describe(apple: AppleGpu, features: wgpu::Features, limits: &wgpu::Limits) -> io::Result<()> {
    let relevant = wgquant::Tier::Matrices.features() | wgpu::Features::TIMESTAMP_QUERY;
    let names: Vec<_> = (features & relevant).iter_names().map(|(name, _)| name).collect();
    field("SKU", apple.sku)?;
    field("Apple family", apple.family)?;
    field("features", if names.is_empty() { "none".into() } else { names.join(", ") })?;
    let bytes = indicatif::BinaryBytes;
    field("buffer size", bytes(limits.max_buffer_size))?;
    field("binding size", bytes(limits.max_storage_buffer_binding_size))?;
    field("binding alignment", bytes(limits.min_storage_buffer_offset_alignment.into()))?;
    field("storage bindings", limits.max_storage_buffers_per_shader_stage)?;
    field("workgroup memory", bytes(limits.max_compute_workgroup_storage_size.into()))?;
    field("workgroup threads", limits.max_compute_invocations_per_workgroup)?;
    field("workgroups an axis", limits.max_compute_workgroups_per_dimension)
}

fn yes_or_no(answer: bool) -> &'static str {
    if answer { "yes" } else { "no" }
}

fn field(name: &str, value: impl std::fmt::Display) -> io::Result<()> {
    outln!("  {name:<19} {value}")
}
