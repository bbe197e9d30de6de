//! A plan: a compiled kernel for each range of key counts.

use std::sync::{Arc, Mutex};

use super::config::Config;
use super::knobs::Knobs;
use super::planner::{self, PlanOptions};
use super::scratch::Scratch;
use crate::gpu::Kernel;
use crate::ops::choice::Choice;
use crate::problem::Layout;
use crate::{AttentionDesc, Capabilities, Context, Result};

/// Attention of one shape, compiled for every key count up to the descriptor's.
///
/// ```no_run
/// use wgquant::{Attention, AttentionBuffers, AttentionDesc, Context, Format, wgpu};
/// # fn example(context: &Context, encoder: &mut wgpu::CommandEncoder, [q, k, v, out]: [&wgpu::Buffer; 4])
/// # -> wgquant::Result<()> {
///
/// // Once for each model.
/// let plan = Attention::plan(context, &AttentionDesc::new(32, 8, 128, 32_768, Format::Q8_0))?;
/// // Once for each layer.
/// let layer = plan.bind(&AttentionBuffers::new(q, k, v, out))?;
/// // Once for each token.
/// layer.encode(encoder, 1_500)?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Attention {
    pub(super) context: Context,
    pub(super) desc: AttentionDesc,
    pub(super) layout: Layout,
    pub(super) stages: Vec<Stage>,
    /// Partial results of split keys, shared by everything bound to this plan.
    pub(super) scratch: Arc<Mutex<Option<Scratch>>>,
}

/// What runs from some number of visible keys up.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub(super) from_keys: u32,
    pub(super) choice: Choice,
    pub(super) kernel: Kernel,
}

impl Attention {
    /// Checks `desc`, picks a configuration for each of the table's ranges of key counts, and compiles.
    pub fn plan(context: &Context, desc: &AttentionDesc) -> Result<Self> {
        Self::plan_with(context, desc, &PlanOptions::default())
    }

    /// [`Attention::plan`] with options.
    pub fn plan_with(
        context: &Context,
        desc: &AttentionDesc,
        options: &PlanOptions,
    ) -> Result<Self> {
        Ok(Self::plan_all(context, std::slice::from_ref(desc), options)?.remove(0))
    }

    /// A plan for each of `descs`. All their kernels are compiled side by side.
    pub(crate) fn plan_all(
        context: &Context,
        descs: &[AttentionDesc],
        options: &PlanOptions,
    ) -> Result<Vec<Self>> {
        Self::plan_each(context, descs.iter().map(|desc| (desc, *options)))
    }

    /// [`Self::plan_all`], with options of its own for each descriptor.
    pub(crate) fn plan_each<'a>(
        context: &Context,
        calls: impl IntoIterator<Item = (&'a AttentionDesc, PlanOptions)>,
    ) -> Result<Vec<Self>> {
        let capabilities = context.capabilities();
        let (mut drafts, mut shaders) = (Vec::new(), Vec::new());
        for (desc, options) in calls {
            let layout = Layout::new(desc)?;
            let choices = planner::by_keys(capabilities, desc, &options)?;
            for (_, choice) in &choices {
                shaders.push(choice.config.shader(capabilities, desc)?);
            }
            drafts.push((desc.clone(), layout, choices));
        }
        let mut kernels = context.compile_all(&shaders)?.into_iter();
        let plans = drafts.into_iter().map(|(desc, layout, choices)| {
            let stage = |((from_keys, choice), kernel)| Stage { from_keys, choice, kernel };
            let stages = choices.into_iter().zip(&mut kernels).map(stage).collect();
            Self { context: context.clone(), desc, layout, stages, scratch: Arc::default() }
        });
        Ok(plans.collect())
    }

    /// The descriptor that was planned.
    pub fn desc(&self) -> &AttentionDesc {
        &self.desc
    }

    /// The configuration that runs for `keys` keys, and where it came from.
    pub fn choice(&self, keys: u32) -> Choice {
        let keys = self.desc.visible_keys(keys);
        self.stages[self.stages.partition_point(|stage| stage.from_keys <= keys) - 1].choice
    }

    /// The configuration that a plan would run for `keys` keys on such a device. Needs no GPU.
    pub fn choose(
        capabilities: &Capabilities,
        desc: &AttentionDesc,
        keys: u32,
        knobs: &Knobs,
    ) -> Result<Choice> {
        capabilities.check()?;
        desc.validate()?;
        planner::choose(capabilities, desc, desc.visible_keys(keys), knobs)
    }

    /// The WGSL that `config` compiles to on such a device. Needs no GPU.
    pub fn wgsl(
        capabilities: &Capabilities,
        desc: &AttentionDesc,
        config: &Config,
    ) -> Result<String> {
        capabilities.check()?;
        Ok(config.shader(capabilities, desc)?.source())
    }
}
