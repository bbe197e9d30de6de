//! The model's own shaders, and operations of either origin as one list.

use std::collections::HashMap;

use anyhow::Result;
use wgquant::{BoundDequantize, BoundMatvec, Context, Region, wgpu};

/// Threads in a workgroup of every shader in `wgsl/`: the most that WebGPU guarantees.
pub const THREADS: u32 = 256;

/// An operation with its buffers.
pub enum Op {
    Gather(BoundDequantize),
    Matvec(BoundMatvec),
    Shader { pipeline: wgpu::ComputePipeline, bindings: wgpu::BindGroup, grid: [u32; 2] },
}

/// Records `ops` in order.
pub fn record(ops: &[Op], pass: &mut wgpu::ComputePass<'_>) {
    for op in ops {
        match op {
            Op::Gather(gather) => gather.record(pass),
            Op::Matvec(matvec) => matvec.record(pass),
            Op::Shader { pipeline, bindings, grid: [x, y] } => {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bindings, &[]);
                pass.dispatch_workgroups(*x, *y, 1);
            }
        }
    }
}

/// WGSL whose entry point is `main`, and the constants that it needs.
pub struct Shader<'a> {
    pub text: &'a str,
    pub constants: &'a [(&'a str, u32)],
}

/// Compiles each distinct shader once.
pub struct Kernels<'a> {
    pub context: &'a Context,
    compiled: HashMap<String, wgpu::ComputePipeline>,
}

impl<'a> Kernels<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, compiled: HashMap::new() }
    }

    /// Room for `len` values of four bytes.
    pub fn words(&self, len: u32) -> Result<Region> {
        Ok(self.context.allocate(4 * u64::from(len), 4)?)
    }

    /// A dispatch of `shader` over `grid`, with `operands` as bindings 0, 1 and so on.
    pub fn bind(&mut self, shader: Shader<'_>, operands: &[&Region], grid: [u32; 2]) -> Result<Op> {
        let device = self.context.device();
        let constants = [("THREADS", THREADS)].iter().chain(shader.constants);
        let header: String = constants.map(|(name, n)| format!("const {name} = {n}u;\n")).collect();
        let compiled = self.compiled.entry(header + shader.text);
        let pipeline = compiled.or_insert_with_key(|source| compile(device, source)).clone();

        let mut entries = Vec::new();
        for (binding, operand) in (0..).zip(operands) {
            let resource = operand.binding(self.context.capabilities())?;
            entries.push(wgpu::BindGroupEntry { binding, resource });
        }
        let layout = &pipeline.get_bind_group_layout(0);
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        Ok(Op::Shader { pipeline, bindings, grid })
    }
}

fn compile(device: &wgpu::Device, source: &str) -> wgpu::ComputePipeline {
    let source = wgpu::ShaderSource::Wgsl(source.into());
    let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
    // Counting the rounds of every loop stops drivers from unrolling them.
    let checks = wgpu::ShaderRuntimeChecks {
        force_loop_bounding: false,
        ..wgpu::ShaderRuntimeChecks::checked()
    };
    // SAFETY: every loop in `wgsl/` counts up to a constant.
    let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some("wgquant-model"),
        layout: None,
        module: &module,
        entry_point: Some("main"),
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    })
}
