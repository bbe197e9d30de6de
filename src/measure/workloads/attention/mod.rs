//! Attention over the caches of several layers. All write the same output, so each waits for the
//! one before, as in a model.

mod inputs;
mod reference;

use std::sync::OnceLock;

pub(in crate::measure) use self::inputs::Inputs;
use self::inputs::Traits;
pub(in crate::measure) use self::reference::Reference;
use crate::measure::harness::{Expected, Harness, Measured, Purpose, Workload};
use crate::measure::inputs::is_discrete;
use crate::problem::Layout;
use crate::tuning::Knobs;
use crate::{Attention, AttentionDesc, BoundAttention, Context, PlanOptions, Result};

/// Attention over all of a descriptor's keys.
///
/// A benchmark's mask, if the descriptor has one, is all zeros, and pages are shuffled.
#[derive(Clone, Debug)]
pub struct AttentionWorkload {
    desc: AttentionDesc,
    knobs: Knobs,
    traits: Traits,
    /// A benchmark's reference, which may take seconds.
    reference: OnceLock<Result<Reference>>,
}

impl AttentionWorkload {
    /// The workload of `desc`, which has no ALiBi, lengths, log-sum-exp, or strides of Q or of the
    /// mask. Its mask, if any, is one for all heads and sequences.
    pub fn new(desc: AttentionDesc) -> Self {
        Self {
            desc,
            knobs: Knobs::default(),
            traits: Traits::default(),
            reference: OnceLock::new(),
        }
    }

    /// This workload with `knobs` in place of the configuration that a plan would choose.
    #[must_use]
    pub fn with_knobs(self, knobs: Knobs) -> Self {
        Self { knobs, ..self }
    }

    /// This workload with a mask that shows each query a causal window of `keys`.
    #[must_use]
    pub fn with_mask_window(self, keys: u32) -> Self {
        let desc = AttentionDesc { mask: Some(Default::default()), ..self.desc };
        let traits = Traits { mask_window: Some(keys), ..self.traits };
        Self { knobs: self.knobs, traits, ..Self::new(desc) }
    }

    /// This workload with one channel of every key far larger than the rest, as many models have.
    #[must_use]
    pub fn with_outliers(self) -> Self {
        let traits = Traits { outliers: true, ..self.traits };
        Self { traits, reference: OnceLock::new(), ..self }
    }

    /// The call that is made.
    pub fn desc(&self) -> &AttentionDesc {
        &self.desc
    }

    /// How the call is planned: for its own key count alone.
    pub(in crate::measure) fn options(&self) -> PlanOptions {
        PlanOptions { knobs: self.knobs, min_keys: self.desc.keys }
    }

    pub(in crate::measure) fn plan(&self, context: &Context) -> Result<Attention> {
        Attention::plan_with(context, &self.desc, &self.options())
    }

    pub(in crate::measure) fn inputs(&self, context: &Context, purpose: Purpose) -> Result<Inputs> {
        Inputs::new(context, &self.desc, self.traits, purpose)
    }

    fn reference(&self, inputs: &Inputs, purpose: Purpose) -> Result<Reference> {
        match purpose {
            Purpose::Check => Reference::whole(inputs),
            Purpose::Benchmark => self.reference.get_or_init(|| Reference::ends(inputs)).clone(),
        }
    }

    /// The plan, bound to enough layers that the GPU's cache cannot hold them, and the first's output.
    pub(in crate::measure) fn bind(
        &self,
        harness: &Harness<'_>,
    ) -> Result<(Attention, Vec<BoundAttention>, Expected)> {
        let context = harness.context;
        let inputs = self.inputs(context, harness.purpose)?;
        let reference = self.reference(&inputs, harness.purpose)?;
        let plan = self.plan(context)?;
        // Under a window, the keys that are seen are few and the caches large.
        let room: u64 = if is_discrete(context) { 4_000_000_000 } else { 1_000_000_000 };
        let count = (room / inputs.layer_bytes()).clamp(1, harness.rotation(self.bytes()?).into());
        let layers = inputs.upload(context, &inputs.caches(context, count)?, count)?;
        let bound = layers.iter().map(|layer| plan.bind(layer)).collect::<Result<_>>()?;
        Ok((plan, bound, reference.expected_in(&layers[0].out)?))
    }
}

impl Workload for AttentionWorkload {
    const TOLERANCE: f64 = 1e-5;

    /// The bytes of K and V that some query sees.
    fn bytes(&self) -> Result<u64> {
        let (desc, layout) = (&self.desc, Layout::new(&self.desc)?);
        let shown =
            self.traits.mask_window.map_or(u32::MAX, |len| len.saturating_add(desc.queries - 1));
        let counts = [desc.visible_keys(desc.keys).min(shown), desc.kv_heads, desc.sequences];
        let row_bytes = layout.k.row_bytes + desc.v_format.map_or(0, |_| layout.v.row_bytes);
        Ok(counts.map(u64::from).into_iter().fold(row_bytes, u64::saturating_mul))
    }

    fn prepare(&self, context: &Context) {
        let inputs = self.inputs(context, Purpose::Benchmark);
        let reference = inputs.and_then(|inputs| self.reference(&inputs, Purpose::Benchmark));
        drop(reference.and_then(|_| self.plan(context)));
    }

    async fn run(&self, harness: &Harness<'_>) -> Result<Measured> {
        let keys = self.desc.keys;
        let (plan, layers, expected) = self.bind(harness)?;
        let measured =
            harness.measure(self, &layers, &expected, |layer, pass| layer.record(pass, keys));
        Ok(Measured { choice: Some(plan.choice(keys)), ..measured.await? })
    }
}
