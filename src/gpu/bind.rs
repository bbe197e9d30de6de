//! Binding a kernel to its parameters, and to buffers by the names that its shader gives them.

use super::context::Context;
use super::dispatch::Dispatch;
use super::errors::filled_buffer;
use super::kernel::{Binding, Kernel, Kind};
use super::region::Window;
use crate::Result;
use crate::shader::{RECORDED_BYTES, Wgsl};

/// A kernel's bindings while they are gathered.
#[must_use]
pub(crate) struct Binder<'a> {
    context: &'a Context,
    kernel: &'a Kernel,
    params: &'a [u8],
    storage: Vec<(&'static str, &'a Window)>,
}

impl Context {
    pub(crate) fn bind<'a>(&'a self, kernel: &'a Kernel) -> Binder<'a> {
        Binder { context: self, kernel, params: &[], storage: Vec::new() }
    }
}

impl<'a> Binder<'a> {
    pub fn params(self, params: &'a impl Wgsl) -> Self {
        Self { params: bytemuck::bytes_of(params), ..self }
    }

    /// Offers `window` for the binding `name`. The shader may have left that binding out.
    pub fn storage(mut self, name: &'static str, window: impl Into<Option<&'a Window>>) -> Self {
        self.storage.extend(window.into().map(|window| (name, window)));
        self
    }

    pub fn finish(self) -> Result<Dispatch> {
        let Self { context, kernel, params, .. } = self;
        let mut immediates = vec![0; kernel.immediate_bytes as usize];
        if kernel.immediate_bytes > RECORDED_BYTES {
            immediates[RECORDED_BYTES as usize..][..params.len()].copy_from_slice(params);
        }
        let bindings = context.create(|| {
            let windows = kernel.bindings.iter().map(|binding| self.window(binding));
            let windows = windows.collect::<Result<Vec<_>>>()?;
            let entry = |(binding, window)| {
                let (&Binding { number, .. }, resource) = (binding, Window::resource(window));
                wgpu::BindGroupEntry { binding: number, resource }
            };
            let descriptor = wgpu::BindGroupDescriptor {
                label: Some("wgquant"),
                layout: &kernel.layout,
                entries: &Vec::from_iter(kernel.bindings.iter().zip(&windows).map(entry)),
            };
            Result::<_>::Ok(context.device().create_bind_group(&descriptor))
        })??;
        Ok(Dispatch { pipeline: kernel.pipeline.clone(), bindings, immediates })
    }

    fn window(&self, binding: &Binding) -> Result<Window> {
        match binding.kind {
            Kind::Digit => Ok(Window::new(&self.context.shared.integers, 0, 4)),
            Kind::Params => {
                let mut bytes = self.params.to_vec();
                bytes.resize(bytes.len().next_multiple_of(16), 0);
                let buffer =
                    filled_buffer(self.context.device(), &bytes, wgpu::BufferUsages::UNIFORM)?;
                Ok(Window::new(&buffer, 0, buffer.size()))
            }
            #[cfg(test)]
            Kind::Storage { .. } if binding.name == "strays" => {
                Ok(super::strays::window(self.context.device()))
            }
            Kind::Storage { .. } => {
                let offered = self.storage.iter().find(|(name, _)| *name == binding.name);
                Ok(offered.unwrap_or_else(|| panic!("nothing is bound to {binding:?}")).1.clone())
            }
        }
    }
}
