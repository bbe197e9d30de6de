//! `wgquant check`: the library's self-check, as a table or as a report to attach to a bug.

use std::io;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use wgquant::measure::{self, CheckItem};
use wgquant::{Context, wgpu};

use crate::gpu_args::GpuArgs;
use crate::printable;

#[derive(clap::Args)]
pub struct Args {
    /// Print one complete report in JSON, to attach to a bug
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gpu: GpuArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let opened = args.gpu.open();
    let items = if args.json { print_report(opened)? } else { print_table(&opened?)? };
    let failed = items.iter().filter(|item| !item.passed()).count();
    ensure!(
        failed == 0,
        "{failed} of {} checks failed; please report that with the output of `wgquant check --json`",
        items.len()
    );
    Ok(())
}

fn print_table(context: &Context) -> io::Result<Vec<CheckItem>> {
    let (info, capabilities) = (context.adapter_info(), context.capabilities());
    outln!("Adapter  {} ({:?})", printable(&info.name), info.backend)?;
    outln!("SKU      {}", capabilities.apple.sku)?;
    outln!("Tier     {}\n", capabilities.tier)?;
    line(["", "operation", "input", "NMSE", "us", "GB/s", "configuration"])?;
    let mut printed = Ok(());
    let report = pollster::block_on(measure::check(context, |item| {
        if printed.is_ok() {
            printed = print_item(item);
        }
    }));
    printed?;
    if report.passed() {
        outln!(
            "\nAll {} checks passed. Speeds are rough; `wgquant bench` measures them.",
            report.items.len()
        )?;
    }
    Ok(report.items)
}

fn print_item(item: &CheckItem) -> io::Result<()> {
    let measured = match &item.outcome {
        Ok(measured) => measured,
        Err(error) => {
            return line(["FAIL", item.operation, &item.name, "", "", "", &error.to_string()]);
        }
    };
    let comparison = &measured.comparison;
    let choice = measured.choice.map(|choice| choice.to_string());
    let notes = choice.into_iter().chain((!item.passed()).then(|| comparison.to_string()));
    line([
        if item.passed() { "ok" } else { "FAIL" },
        item.operation,
        &item.name,
        &comparison
            .first_difference
            .map_or("exact".to_owned(), |_| format!("{:.1e}", comparison.nmse)),
        &format!("{:.1}", measured.timing.micros),
        &format!("{:.1}", measured.timing.gb_per_s(measured.bytes)),
        &Vec::from_iter(notes).join("; "),
    ])
}

fn line([verdict, operation, name, nmse, micros, rate, notes]: [&str; 7]) -> io::Result<()> {
    let text =
        format!("{verdict:<4} {operation:<10} {name:<15} {nmse:>8} {micros:>9} {rate:>7}  {notes}");
    outln!("{}", printable(text.trim_end()))
}

/// Prints a report even if no device opened.
fn print_report(opened: wgquant::Result<Context>) -> Result<Vec<CheckItem>> {
    let checked =
        opened.as_ref().map(|context| pollster::block_on(measure::check(context, |_| {})));
    let passed = checked.as_ref().is_ok_and(|report| report.passed());
    let items = checked.map(|report| report.items).unwrap_or_default();
    let adapters =
        pollster::block_on(Context::instance().enumerate_adapters(wgpu::Backends::all()));
    let adapter = |adapter: &wgpu::Adapter| {
        describe(&adapter.get_info(), adapter.features(), &adapter.limits())
    };
    let report = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "os": os_info::get().to_string(),
        "arch": std::env::consts::ARCH,
        "passed": passed,
        "error": opened.as_ref().err().map(ToString::to_string),
        "device": opened.as_ref().ok().map(device),
        "results": Vec::from_iter(items.iter().map(result)),
        "adapters": Vec::from_iter(adapters.iter().map(adapter)),
    });
    outln!("{report:#}")?;
    opened?;
    Ok(items)
}

fn describe(info: &wgpu::AdapterInfo, features: wgpu::Features, limits: &wgpu::Limits) -> Value {
    json!({
        "name": info.name,
        "backend": info.backend.to_str(),
        "type": format!("{:?}", info.device_type),
        "vendor_id": info.vendor,
        "device_id": info.device,
        "driver": format!("{} {}", info.driver, info.driver_info).trim(),
        "subgroup_sizes": [info.subgroup_min_size, info.subgroup_max_size],
        "features": Vec::from_iter(features.iter_names().map(|(name, _)| name)),
        "limits": {
            "max_buffer_size": limits.max_buffer_size,
            "max_storage_buffer_binding_size": limits.max_storage_buffer_binding_size,
            "max_storage_buffers_per_shader_stage": limits.max_storage_buffers_per_shader_stage,
            "min_storage_buffer_offset_alignment": limits.min_storage_buffer_offset_alignment,
            "max_compute_workgroup_storage_size": limits.max_compute_workgroup_storage_size,
            "max_compute_invocations_per_workgroup": limits.max_compute_invocations_per_workgroup,
            "max_compute_workgroup_size_x": limits.max_compute_workgroup_size_x,
            "max_compute_workgroups_per_dimension": limits.max_compute_workgroups_per_dimension,
            "max_immediate_size": limits.max_immediate_size,
        },
    })
}

fn device(context: &Context) -> Value {
    let (capabilities, features) = (context.capabilities(), context.device().features());
    let hardware = &capabilities.hardware;
    // A tier that the device was opened with, and that is not in use, failed a probe.
    let probe = |tier: wgquant::Tier| {
        features.contains(tier.features()).then_some(capabilities.tier >= tier)
    };
    json!({
        "adapter": describe(context.adapter_info(), features, &capabilities.limits),
        "sku": capabilities.apple.sku.to_string(),
        "family": capabilities.apple.family,
        "hardware": {
            "vendor": hardware.vendor.name(),
            "cores": hardware.cores,
            "core_registers": hardware.core_registers,
            "thread_registers": hardware.thread_registers,
            "core_memory": hardware.core_memory,
            "native_dot4": hardware.native_dot4,
        },
        "tier": capabilities.tier.name(),
        "profile": capabilities.profile.is_some(),
        "probes": {
            "subgroups": probe(wgquant::Tier::Subgroups),
            "matrices": probe(wgquant::Tier::Matrices),
            "subgroup_width": capabilities.subgroup_width,
            "matrix_size": capabilities.matrix_size,
            "workgroups_wait": capabilities.workgroups_wait,
            "keeps_f16_subnormals": capabilities.keeps_f16_subnormals,
        },
    })
}

fn result(item: &CheckItem) -> Value {
    let measured = item.outcome.as_ref().ok();
    json!({
        "operation": item.operation,
        "input": item.name,
        "passed": item.passed(),
        "error": item.outcome.as_ref().err().map(ToString::to_string),
        "tolerance": item.tolerance,
        "nmse": measured.map(|measured| measured.comparison.nmse),
        "comparison": measured.map(|measured| measured.comparison.to_string()),
        "configuration": measured.and_then(|measured| measured.choice).map(|choice| choice.to_string()),
        "us": measured.map(|measured| measured.timing.micros),
        "gb_per_s": measured.map(|measured| measured.timing.gb_per_s(measured.bytes)),
    })
}
