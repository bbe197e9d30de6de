//! Attention's workload, with inputs that all candidates share.

use std::collections::HashMap;

use crate::measure::harness::{Expected, Purpose, Workload};
use crate::measure::tune::space::{Rig, copies};
use crate::measure::workloads::attention::{AttentionWorkload, Inputs, Reference};
use crate::tuning::{Config, Shape};
use crate::{AttentionBuffers, BoundAttention, Context, Region, Result};

pub(in crate::measure::tune) struct AttentionRig {
    shape: Shape,
    /// The inputs of the check, their copy on the GPU, and the right output.
    checked: (Inputs, AttentionBuffers, Reference),
    /// The K and V that the layers of every key count are cut from.
    caches: Vec<Region>,
    /// The layers that a chain rotates over, by key count.
    layers: HashMap<u32, Vec<AttentionBuffers>>,
}

impl AttentionRig {
    fn workload(&self, config: &Config, keys: u32) -> AttentionWorkload {
        AttentionWorkload::new(self.shape.desc(keys)).with_knobs((*config).into())
    }
}

impl Rig<Shape> for AttentionRig {
    const TOLERANCE: f64 = AttentionWorkload::TOLERANCE;
    /// Several tiles, and part of one.
    const CHECKED_SIZE: u32 = 1120;

    type Call = BoundAttention;

    fn new(context: &Context, shape: &Shape) -> Result<Self> {
        let workload = AttentionWorkload::new(shape.desc(Self::CHECKED_SIZE));
        let inputs = workload.inputs(context, Purpose::Check)?;
        let reference = Reference::whole(&inputs)?;
        let buffers = inputs.upload(context, &inputs.caches(context, 1)?, 1)?.remove(0);
        let checked = (inputs, buffers, reference);
        Ok(Self { shape: *shape, checked, caches: Vec::new(), layers: HashMap::new() })
    }

    fn checked(&self, context: &Context, config: &Config) -> Result<(BoundAttention, Expected)> {
        let (inputs, buffers, reference) = &self.checked;
        let buffers = AttentionBuffers { out: inputs.output(context)?, ..buffers.clone() };
        let call = self.workload(config, Self::CHECKED_SIZE).plan(context)?.bind(&buffers)?;
        Ok((call, reference.expected_in(&buffers.out)?))
    }

    fn timed(
        &mut self,
        context: &Context,
        config: &Config,
        keys: u32,
        release: impl FnOnce(),
    ) -> Result<Vec<BoundAttention>> {
        let workload = self.workload(config, keys);
        if !self.layers.contains_key(&keys) {
            let inputs = workload.inputs(context, Purpose::Benchmark)?;
            let count = copies(context, inputs.layer_bytes()).into();
            if self.caches.iter().map(Region::len).sum::<u64>() < count * inputs.layer_bytes() {
                // The old caches are freed first.
                release();
                self.layers.clear();
                self.caches.clear();
                self.caches = inputs.caches(context, count)?;
            }
            self.layers.insert(keys, inputs.upload(context, &self.caches, count)?);
        }
        let plan = workload.plan(context)?;
        self.layers[&keys].iter().map(|layer| plan.bind(layer)).collect()
    }

    fn record(call: &BoundAttention, pass: &mut wgpu::ComputePass<'_>, keys: u32) -> Result<()> {
        call.record(pass, keys)
    }
}
