//! Planning, binding and recording a product.

use super::config::MatvecConfig;
use super::desc::{MAX_VECTORS, MatvecDesc};
use super::knobs::MatvecKnobs;
use super::planner::{self, MatvecOptions};
use crate::gpu::{Kernel, Window, begin_pass};
use crate::ops::choice::Choice;
use crate::ops::launches::Launches;
use crate::ops::product::{Operands, Product};
use crate::ops::runs::upload_lattice;
use crate::{Capabilities, Context, Region, Result};

/// The operands of a [`Matvec`].
#[derive(Clone, Debug, Default)]
pub struct MatvecBuffers {
    /// The matrix, as a GGUF file stores it.
    pub weights: Region,
    /// The input vectors, back to back, in f32.
    pub x: Region,
    /// An f32 vector for each input vector, back to back.
    pub output: Region,
}

/// A plan for multiplying a matrix by vectors: checked and compiled.
///
/// The NMSE against [`cpu::matvec`](crate::cpu::matvec) is at most 1e-5, also when a few elements
/// of a vector are 1000 times the rest.
#[derive(Clone, Debug)]
pub struct Matvec {
    pub(super) context: Context,
    pub(super) desc: MatvecDesc,
    choice: Choice<MatvecConfig>,
    kernel: Kernel,
    lattice: Option<Window>,
}

/// A [`Matvec`] with its buffers, ready to record.
#[derive(Clone, Debug)]
pub struct BoundMatvec(pub(super) Launches);

impl Matvec {
    /// The most vectors that one plan multiplies.
    pub const MAX_VECTORS: u32 = MAX_VECTORS;

    /// Checks `desc` and compiles its kernel, as the context's profile or else the rules configure it.
    pub fn plan(context: &Context, desc: MatvecDesc) -> Result<Self> {
        Self::plan_with(context, desc, &MatvecOptions::default())
    }

    /// [`Matvec::plan`] with options.
    pub fn plan_with(context: &Context, desc: MatvecDesc, options: &MatvecOptions) -> Result<Self> {
        let choice = planner::choose(context.capabilities(), &desc, &options.knobs)?;
        let kernel = context.compile(&choice.config.shader(context.capabilities(), &desc))?;
        let lattice = upload_lattice(context, desc.format)?;
        Ok(Self { context: context.clone(), desc, choice, kernel, lattice })
    }

    /// The configuration that runs, and where it came from.
    pub fn choice(&self) -> Choice<MatvecConfig> {
        self.choice
    }

    /// The configuration that a plan would run on such a device. Needs no GPU.
    pub fn choose(
        capabilities: &Capabilities,
        desc: &MatvecDesc,
        knobs: &MatvecKnobs,
    ) -> Result<Choice<MatvecConfig>> {
        capabilities.check()?;
        planner::choose(capabilities, desc, knobs)
    }

    /// The WGSL that `config` compiles to on such a device. Needs no GPU.
    pub fn wgsl(
        capabilities: &Capabilities,
        desc: &MatvecDesc,
        config: &MatvecConfig,
    ) -> Result<String> {
        capabilities.check()?;
        Ok(planner::shader(capabilities, desc, config)?.source())
    }

    /// The size of the output.
    pub fn output_bytes(&self) -> u64 {
        Product::from(&self.desc).out_bytes()
    }

    /// Checks `buffers` and binds them.
    pub fn bind(&self, buffers: MatvecBuffers) -> Result<BoundMatvec> {
        let (MatvecBuffers { weights, x, output }, bias) = (&buffers, &Region::default());
        let operands = Operands { weights, x, bias, out: output, lattice: &self.lattice };
        let (capabilities, tile) =
            (self.context.capabilities(), self.choice.config.tile(&self.desc));
        let mut launches = Launches::default();
        for piece in
            Product::from(&self.desc).pieces(capabilities, &operands, &[tile], MAX_VECTORS)?
        {
            let workgroups = tile.workgroups(piece.rows, piece.params.vectors);
            launches.push(&self.context, piece.bind(&self.context, &self.kernel)?, workgroups)?;
        }
        Ok(BoundMatvec(launches))
    }
}

impl BoundMatvec {
    /// Records the product.
    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>) {
        self.0.record(pass);
    }

    /// [`BoundMatvec::record`], in a pass of its own.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        self.record(&mut begin_pass(encoder));
    }
}
