//! What the library itself costs the CPU: planning, and recording beside bare wgpu.

use web_time::Instant;

use super::harness::{Harness, Measured, Workload};
use super::timer::Timing;
use super::workloads::AttentionWorkload;
use crate::{BoundAttention, Context, Result};

/// The wall time of `plan`, given a copy of `context` that has compiled no kernel yet.
///
/// The driver may still find kernels in a cache of its own.
pub fn planning<T>(context: &Context, plan: impl FnOnce(&Context) -> Result<T>) -> Result<Timing> {
    let fresh = context.detached();
    let start = Instant::now();
    plan(&fresh).map(|_| start.elapsed().into())
}

/// Attention that is recorded by wgpu's own calls, with every argument worked out beforehand.
/// That is the least that recording it can cost.
#[derive(Clone, Debug)]
pub struct BareAttention(AttentionWorkload);

impl From<AttentionWorkload> for BareAttention {
    fn from(workload: AttentionWorkload) -> Self {
        Self(workload)
    }
}

impl Workload for BareAttention {
    const TOLERANCE: f64 = AttentionWorkload::TOLERANCE;

    fn bytes(&self) -> Result<u64> {
        self.0.bytes()
    }

    fn prepare(&self, context: &Context) {
        self.0.prepare(context);
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        let keys = self.0.desc().keys;
        let calls = |layer: &BoundAttention| {
            let mut calls = Vec::new();
            layer.visit(keys, |dispatch, scalar, grid| {
                calls.push((dispatch.arguments([scalar]), grid))
            })?;
            Ok(calls)
        };
        let (_, layers, expected) = self.0.bind(harness)?;
        let layers = layers.iter().map(calls).collect::<Result<Vec<_>>>()?;
        let measured = harness.measure(self, &layers, &expected, |calls, pass| {
            for ((pipeline, bindings, offsets, immediates), [x, y, z]) in calls {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bindings, offsets);
                if !immediates.is_empty() {
                    pass.set_immediates(0, immediates);
                }
                pass.dispatch_workgroups(*x, *y, *z);
            }
            Ok(())
        });
        measured.await
    }
}
