//! The model's own shaders, and operations of either origin as one list.

use std::collections::HashMap;

use anyhow::Result;
use wgquant::{
    BoundDequantize, BoundMatmul, BoundMatvec, Context, Matmul, MatmulDesc, Region, wgpu,
};

/// Threads in a workgroup of every shader in `wgsl/`: the most that WebGPU guarantees.
pub const THREADS: u32 = 256;

/// An operation with its buffers.
pub enum Op {
    Gather(BoundDequantize),
    Matvec(BoundMatvec),
    Matmul(BoundMatmul),
    Shader { pipeline: wgpu::ComputePipeline, bindings: wgpu::BindGroup, workgroups: u32 },
}

/// Records `ops` in order, for the first `tokens` tokens. A gather takes all that it was planned for.
pub fn record(ops: &[Op], pass: &mut wgpu::ComputePass<'_>, tokens: u32) -> Result<()> {
    for op in ops {
        match op {
            Op::Gather(gather) => gather.record(pass),
            Op::Matvec(matvec) => matvec.record(pass),
            Op::Matmul(matmul) => matmul.record(pass, tokens)?,
            Op::Shader { pipeline, bindings, workgroups } => {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bindings, &[]);
                pass.dispatch_workgroups(*workgroups, tokens, 1);
            }
        }
    }
    Ok(())
}

/// WGSL whose entry point is `main`, and the constants that it needs.
pub struct Shader<'a> {
    pub text: &'a str,
    pub constants: &'a [(&'a str, u32)],
}

/// Compiles each distinct shader once, and plans each distinct matrix product once.
pub struct Kernels<'a> {
    pub context: &'a Context,
    compiled: HashMap<String, wgpu::ComputePipeline>,
    matmuls: Vec<(MatmulDesc, Matmul)>,
}

impl<'a> Kernels<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, compiled: HashMap::new(), matmuls: Vec::new() }
    }

    /// Room for `len` values of four bytes.
    pub fn words(&self, len: u32) -> Result<Region> {
        Ok(self.context.allocate(4 * u64::from(len), 4)?)
    }

    /// The plan for `desc`. Layers share it, and so its scratch memory.
    pub fn matmul(&mut self, desc: MatmulDesc) -> Result<Matmul> {
        if let Some((_, plan)) = self.matmuls.iter().find(|(known, _)| *known == desc) {
            return Ok(plan.clone());
        }
        let plan = Matmul::plan(self.context, &desc)?;
        self.matmuls.push((desc, plan.clone()));
        Ok(plan)
    }

    /// A dispatch of `workgroups` for each token, with `operands` as bindings 0, 1 and so on.
    pub fn bind(
        &mut self,
        shader: Shader<'_>,
        operands: &[&Region],
        workgroups: u32,
    ) -> Result<Op> {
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
        Ok(Op::Shader { pipeline, bindings, workgroups })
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
