//! What the library itself costs the CPU: planning, and recording beside bare wgpu.

use web_time::Instant;

use super::{Timer, Timing};
use crate::error::ensure;
use crate::{BoundAttention, Context, Result};

/// The wall time of `plan`, given a copy of `context` that has compiled no kernel yet.
///
/// The driver may still find kernels in a cache of its own.
pub fn planning<T>(context: &Context, plan: impl FnOnce(&Context) -> Result<T>) -> Result<Timing> {
    let fresh = context.detached();
    let start = Instant::now();
    plan(&fresh).map(|_| start.elapsed().into())
}

impl Timer {
    /// Times a chain over `layers` that is recorded by wgpu's own calls, with every argument
    /// worked out beforehand. That is the least that recording attention over `keys` can cost.
    pub async fn time_bare(
        &self,
        context: &Context,
        layers: &[BoundAttention],
        keys: u32,
    ) -> Result<Timing> {
        ensure(!layers.is_empty(), "layers", "empty", "a chain needs one")?;
        let calls = |layer: &BoundAttention| {
            let mut calls = Vec::new();
            layer.visit(keys, |dispatch, scalar, grid| {
                calls.push((dispatch.arguments([scalar]), grid))
            })?;
            Ok(calls)
        };
        let layers = layers.iter().map(calls).collect::<Result<Vec<_>>>()?;
        let record = |pass: &mut wgpu::ComputePass<'_>, index: u32| {
            for ((pipeline, bindings, offsets, immediates), [x, y, z]) in
                &layers[index as usize % layers.len()]
            {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bindings, offsets);
                if !immediates.is_empty() {
                    pass.set_immediates(0, immediates);
                }
                pass.dispatch_workgroups(*x, *y, *z);
            }
            Ok(())
        };
        self.time(context, layers.len().max(64) as u32, record).await
    }
}
