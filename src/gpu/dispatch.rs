//! Recording a bound kernel.

use super::digits;

/// The most bytes of immediates that a kernel uses.
pub(super) const MAX_IMMEDIATE_BYTES: u32 = 256;

/// A kernel with its bindings, ready to record.
#[derive(Clone, Debug)]
pub(crate) struct Dispatch {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) bindings: wgpu::BindGroup,
    /// Room for the recorded numbers, then the parameters. Empty where both travel in bindings.
    pub(super) immediates: Vec<u8>,
}

impl Dispatch {
    /// Records the kernel over `grid`, with a value for each recorded number of its shader.
    pub fn record<const N: usize>(
        &self,
        pass: &mut wgpu::ComputePass<'_>,
        recorded: [u32; N],
        grid: [u32; 3],
    ) {
        pass.set_pipeline(&self.pipeline);
        if self.immediates.is_empty() {
            pass.set_bind_group(0, &self.bindings, recorded.map(digits::offsets).as_flattened());
        } else {
            let mut room = [0; MAX_IMMEDIATE_BYTES as usize];
            let immediates = &mut room[..self.immediates.len()];
            immediates.copy_from_slice(&self.immediates);
            immediates[..4 * N].copy_from_slice(bytemuck::cast_slice(&recorded));
            pass.set_bind_group(0, &self.bindings, &[]);
            pass.set_immediates(0, immediates);
        }
        pass.dispatch_workgroups(grid[0], grid[1], grid[2]);
    }

    /// What [`Self::record`] hands wgpu: the pipeline, bindings, dynamic offsets and immediates.
    pub fn arguments<const N: usize>(
        &self,
        recorded: [u32; N],
    ) -> (wgpu::ComputePipeline, wgpu::BindGroup, Vec<u32>, Vec<u8>) {
        let Self { pipeline, bindings, mut immediates, .. } = self.clone();
        if immediates.is_empty() {
            return (pipeline, bindings, recorded.map(digits::offsets).concat(), immediates);
        }
        immediates[..4 * N].copy_from_slice(bytemuck::cast_slice(&recorded));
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
