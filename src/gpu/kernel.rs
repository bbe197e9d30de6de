//! Compiling a shader, binding it and recording it.

use std::collections::HashMap;
use std::sync::{MutexGuard, PoisonError};

use super::context::filled_buffer;
use super::shader::{SCALAR_BYTES, Slot};
use super::{Context, Shader, Window, scalar};
use crate::Result;

/// The most bytes of immediates that a kernel uses.
pub(super) const MAX_IMMEDIATE_BYTES: u32 = 256;

/// The stack of a thread that compiles. Shader compilers recurse deeply.
#[cfg(not(target_family = "wasm"))]
pub(crate) const COMPILER_STACK: usize = 8 << 20;

/// A compiled shader.
#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    slots: Vec<Slot>,
    immediate_bytes: u32,
}

/// A kernel with its bindings, ready to record.
#[derive(Clone, Debug)]
pub(crate) struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    /// Room for the scalars, then the parameters. Empty where both travel in bindings.
    immediates: Vec<u8>,
}

impl Context {
    /// Compiles `shader`, unless this context already has.
    pub(crate) fn compile(&self, shader: &Shader) -> Result<Kernel> {
        self.compile_source(shader, &shader.source())
    }

    /// [`Self::compile`] for several shaders, side by side where there are threads.
    pub(crate) fn compile_all(&self, shaders: &[Shader]) -> Result<Vec<Kernel>> {
        let sources: Vec<_> = shaders.iter().map(|shader| (shader.source(), shader)).collect();
        #[cfg(not(target_family = "wasm"))]
        self.compile_ahead(&sources);
        sources.iter().map(|(source, shader)| self.compile_source(shader, source)).collect()
    }

    fn compile_source(&self, shader: &Shader, source: &str) -> Result<Kernel> {
        if let Some(kernel) = self.kernels().get(source) {
            return Ok(kernel.clone());
        }
        let kernel = self.create(|| Kernel::new(self.device(), shader, source))??;
        self.kernels().insert(source.to_owned(), kernel.clone());
        Ok(kernel)
    }

    /// Fills the cache on a thread for each core. A shader that fails, or gets no thread, is left out.
    #[cfg(not(target_family = "wasm"))]
    fn compile_ahead(&self, sources: &[(String, &Shader)]) {
        use std::sync::Mutex;
        use std::thread;

        let mut missing: HashMap<_, _> =
            sources.iter().map(|(source, shader)| (source, *shader)).collect();
        missing.retain(|source, _| !self.kernels().contains_key(*source));
        if missing.len() < 2 {
            return;
        }
        let threads = thread::available_parallelism().map_or(1, usize::from).min(missing.len());
        let queue = Mutex::new(missing.into_iter());
        let next = || queue.lock().ok()?.next();
        let work = || {
            std::iter::from_fn(next)
                .for_each(|(source, shader)| drop(self.compile_source(shader, source)))
        };
        thread::scope(|scope| {
            for _ in 0..threads {
                drop(thread::Builder::new().stack_size(COMPILER_STACK).spawn_scoped(scope, work));
            }
        });
    }

    fn kernels(&self) -> MutexGuard<'_, HashMap<String, Kernel>> {
        self.shared.kernels.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Binds `kernel` to the bytes of its uniform struct, if it has one, and to a window for each
    /// storage array, in the order that its shader declared them.
    pub(crate) fn bind<'a>(
        &self,
        kernel: &Kernel,
        uniform: &[u8],
        windows: impl IntoIterator<Item = &'a Window>,
    ) -> Result<Dispatch> {
        let mut windows = windows.into_iter();
        let mut immediates = vec![0; kernel.immediate_bytes as usize];
        let mut next = |slot: &Slot| match slot {
            Slot::Digit => Some(Ok(Window::new(&self.shared.integers, 0, 4))),
            Slot::Immediate => {
                immediates[SCALAR_BYTES as usize..][..uniform.len()].copy_from_slice(uniform);
                None
            }
            Slot::Uniform(_) => Some(self.uniform(uniform)),
            Slot::Storage { .. } => windows.next().cloned().map(Ok),
        };
        let bindings = self.create(|| {
            let windows = kernel.slots.iter().filter_map(&mut next).collect::<Result<Vec<_>>>()?;
            let entries: Vec<_> = (0..)
                .zip(&windows)
                .map(|(binding, window)| wgpu::BindGroupEntry {
                    binding,
                    resource: window.resource(),
                })
                .collect();
            let descriptor = wgpu::BindGroupDescriptor {
                label: Some("wgquant"),
                layout: &kernel.layout,
                entries: &entries,
            };
            Ok::<_, crate::Error>(self.device().create_bind_group(&descriptor))
        })??;
        Ok(Dispatch { pipeline: kernel.pipeline.clone(), bindings, immediates })
    }

    fn uniform(&self, contents: &[u8]) -> Result<Window> {
        let buffer = filled_buffer(self.device(), contents, wgpu::BufferUsages::UNIFORM)?;
        Ok(Window::new(&buffer, 0, buffer.size()))
    }
}

impl Kernel {
    fn new(device: &wgpu::Device, shader: &Shader, source: &str) -> Result<Self> {
        let label = Some(shader.label);
        let slots: Vec<_> = shader.slots().map(|(slot, _)| *slot).collect();
        let entries: Vec<_> =
            (0..).zip(slots.iter().filter_map(binding_type)).map(layout_entry).collect();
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
        Ok(Self { pipeline, layout, slots, immediate_bytes: shader.immediate_bytes })
    }
}

fn module(device: &wgpu::Device, shader: &Shader, source: &str) -> Result<wgpu::ShaderModule> {
    let label = Some(shader.label);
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
            spirv: Some(super::spirv::with_device_scope(source)?.into()),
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
    // checked. Lengths read from buffers are clamped first. The loops of `joined.wgsl` wait only
    // for workgroups that are running. `Shader::unclamped` says when the other checks are off.
    Ok(unsafe { device.create_shader_module_trusted(descriptor, checks) })
}

fn binding_type(slot: &Slot) -> Option<wgpu::BindingType> {
    use wgpu::BufferBindingType::{Storage, Uniform};
    let (ty, size) = match *slot {
        Slot::Immediate => return None,
        Slot::Uniform(size) => (Uniform, size),
        Slot::Digit => (Uniform, 4),
        Slot::Storage { element, writable } => (Storage { read_only: !writable }, element),
    };
    let has_dynamic_offset = matches!(slot, Slot::Digit);
    Some(wgpu::BindingType::Buffer {
        ty,
        has_dynamic_offset,
        min_binding_size: wgpu::BufferSize::new(size),
    })
}

fn layout_entry((binding, ty): (u32, wgpu::BindingType)) -> wgpu::BindGroupLayoutEntry {
    wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
}

impl Dispatch {
    /// Records the kernel over `grid`, with a value for each scalar that its shader declared.
    pub fn record<const N: usize>(
        &self,
        pass: &mut wgpu::ComputePass<'_>,
        scalars: [u32; N],
        grid: [u32; 3],
    ) {
        pass.set_pipeline(&self.pipeline);
        if self.immediates.is_empty() {
            pass.set_bind_group(0, &self.bindings, scalars.map(scalar::offsets).as_flattened());
        } else {
            let mut room = [0; MAX_IMMEDIATE_BYTES as usize];
            let immediates = &mut room[..self.immediates.len()];
            immediates.copy_from_slice(&self.immediates);
            immediates[..4 * N].copy_from_slice(bytemuck::cast_slice(&scalars));
            pass.set_bind_group(0, &self.bindings, &[]);
            pass.set_immediates(0, immediates);
        }
        pass.dispatch_workgroups(grid[0], grid[1], grid[2]);
    }

    /// What [`Self::record`] hands wgpu: the pipeline, bindings, dynamic offsets and immediates.
    pub fn arguments<const N: usize>(
        &self,
        scalars: [u32; N],
    ) -> (wgpu::ComputePipeline, wgpu::BindGroup, Vec<u32>, Vec<u8>) {
        let Self { pipeline, bindings, mut immediates, .. } = self.clone();
        if immediates.is_empty() {
            return (pipeline, bindings, scalars.map(scalar::offsets).concat(), immediates);
        }
        immediates[..4 * N].copy_from_slice(bytemuck::cast_slice(&scalars));
        (pipeline, bindings, Vec::new(), immediates)
    }
}

/// Opens a pass for the `encode` form of an operation.
pub(crate) fn begin_pass(encoder: &mut wgpu::CommandEncoder) -> wgpu::ComputePass<'_> {
    encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
        label: Some("wgquant"),
        timestamp_writes: None,
    })
}
