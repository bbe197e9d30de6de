//! The dispatches of an operation that records the same work every time.

use bytemuck::Pod;

use crate::gpu::Dispatch;
use crate::{Context, Region, Result};

#[derive(Clone, Debug, Default)]
pub(super) struct Launches(Vec<(Dispatch, [u32; 3])>);

impl Launches {
    pub fn push(&mut self, context: &Context, dispatch: Dispatch, workgroups: u64) -> Result<()> {
        self.0.push((dispatch, context.capabilities().grid(workgroups)?));
        Ok(())
    }

    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>) {
        for (dispatch, grid) in &self.0 {
            dispatch.record(pass, [], *grid);
        }
    }
}

impl Context {
    /// Runs `launches`, and reads back the `output` that they write.
    pub(super) async fn run_launches<T: Pod>(
        &self,
        launches: &Launches,
        output: &Region,
    ) -> Result<Vec<T>> {
        let record = |pass: &mut wgpu::ComputePass<'_>| {
            launches.record(pass);
            Ok(())
        };
        self.run(record).await?;
        self.download(output).await
    }
}
