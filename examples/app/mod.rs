//! What an application has before it meets wgquant: a device of its own, buffers and a pass.

use std::error::Error;

use wgquant::wgpu::{self, util::DeviceExt};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

pub struct App {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

impl App {
    /// Opens a device with no optional features and WebGPU's default limits.
    pub async fn open() -> Result<Self> {
        let adapter = wgquant::Context::instance().request_adapter(&Default::default()).await?;
        let (device, queue) = adapter.request_device(&Default::default()).await?;
        Ok(Self { adapter, device, queue })
    }

    /// A storage buffer that holds `data` and can be read back.
    pub fn buffer<T: bytemuck::Pod>(&self, data: &[T]) -> wgpu::Buffer {
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(data),
            usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
        })
    }

    /// Submits one compute pass, which `record` fills, and gives what that returned.
    pub fn submit<T>(&self, record: impl FnOnce(&mut wgpu::ComputePass<'_>) -> T) -> T {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let result = record(&mut encoder.begin_compute_pass(&Default::default()));
        self.queue.submit([encoder.finish()]);
        result
    }
}
