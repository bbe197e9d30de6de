//! A compiled shader, and the bindings that its source declares.

use crate::Result;
use crate::shader::Shader;

#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) layout: wgpu::BindGroupLayout,
    pub(super) bindings: Vec<Binding>,
    pub(super) immediate_bytes: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Binding {
    pub number: u32,
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The parameters, if they are not immediates.
    Params,
    /// One digit of a recorded number.
    Digit,
    /// An array whose elements have this many bytes.
    Storage { element: u32, writable: bool },
}

impl Binding {
    /// The bindings of `source`, in the order of their numbers. Each is declared on a line of its own.
    pub fn all(source: &str) -> Vec<Self> {
        let declarations =
            source.lines().filter_map(|line| line.strip_prefix("@group(0) @binding("));
        let parse = |rest| Self::parse(rest).expect("the bindings in wgsl/ are declared alike");
        let mut bindings = Vec::from_iter(declarations.map(parse));
        bindings.sort_by_key(|binding| binding.number);
        bindings
    }

    /// Reads the like of `3) var<storage, read_write> out: array<vec4<f32>>;`.
    fn parse(rest: &str) -> Option<Self> {
        let (number, rest) = rest.split_once(") var<")?;
        let (space, rest) = rest.split_once("> ")?;
        let (name, ty) = rest.split_once(": ")?;
        let kind = match (space, name) {
            ("uniform", "params") => Kind::Params,
            ("uniform", _) => Kind::Digit,
            _ => {
                let words = [4, 2].into_iter().find(|words| ty.contains(&format!("vec{words}")));
                Kind::Storage { element: 4 * words.unwrap_or(1), writable: space.contains("write") }
            }
        };
        Some(Self { number: number.parse().ok()?, name: name.to_owned(), kind })
    }

    fn layout_entry(&self, params_bytes: u32) -> wgpu::BindGroupLayoutEntry {
        use wgpu::BufferBindingType::{Storage, Uniform};
        let (ty, size) = match self.kind {
            Kind::Params => (Uniform, params_bytes),
            Kind::Digit => (Uniform, 4),
            Kind::Storage { element, writable } => (Storage { read_only: !writable }, element),
        };
        wgpu::BindGroupLayoutEntry {
            binding: self.number,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: self.kind == Kind::Digit,
                min_binding_size: wgpu::BufferSize::new(size.into()),
            },
            count: None,
        }
    }
}

impl Kernel {
    pub(super) fn new(device: &wgpu::Device, shader: &Shader, source: &str) -> Result<Self> {
        let label = Some(shader.root.0);
        #[cfg(test)]
        let source = &super::strays::watched(device, source);
        let bindings = Binding::all(source);
        let entries =
            Vec::from_iter(bindings.iter().map(|one| one.layout_entry(shader.params_bytes)));
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: shader.immediate_bytes,
        });
        let module = module(device, shader, source)?;
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some("main"),
            // Kernels write workgroup memory before they read it, and on Metal one thread would clear it all.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Ok(Self { pipeline, layout, bindings, immediate_bytes: shader.immediate_bytes })
    }
}

fn module(device: &wgpu::Device, shader: &Shader, source: &str) -> Result<wgpu::ShaderModule> {
    let label = Some(shader.root.0);
    #[cfg(not(target_family = "wasm"))]
    if shader.needs_device_scope {
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            label,
            entry_points: vec![wgpu::PassthroughShaderEntryPoint {
                name: "main".into(),
                // Only Metal reads this.
                workgroup_size: (0, 0, 0),
            }]
            .into(),
            spirv: Some(super::spirv::translate(shader, source)?.into()),
            ..Default::default()
        };
        // SAFETY: naga has validated the shader, its layout comes from its own declarations, and
        // the checks that it lacks are those that are turned off below.
        return Ok(unsafe { device.create_shader_module_passthrough(descriptor) });
    }
    // Loop bounding stops drivers from unrolling, which makes these kernels six times slower.
    let checks = wgpu::ShaderRuntimeChecks {
        force_loop_bounding: false,
        bounds_checks: shader.clamped,
        int_div_checks: shader.clamped,
        ..wgpu::ShaderRuntimeChecks::checked()
    };
    let descriptor =
        wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(source.into()) };
    // SAFETY: every loop in `wgsl/` counts up to a constant or to a bound that the host has
    // checked. Lengths read from buffers are clamped first. The loops of `fused_merge.wgsl` wait only
    // for workgroups that are running. `Shader::unclamped` says when the other checks are off.
    Ok(unsafe { device.create_shader_module_trusted(descriptor, checks) })
}
