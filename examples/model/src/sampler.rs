//! Choosing the next token on the GPU, so that the next step need not wait for the CPU.

use anyhow::{Result, ensure};
use wgquant::{Context, Region, wgpu};

use crate::graph::Buffers;
use crate::kernels::{Kernels, Op, Shader, THREADS, record};

/// What is chosen when any logit is a NaN or an infinity.
pub(crate) const NO_TOKEN: u32 = u32::MAX;
/// What the user is then told.
pub(crate) const NOT_FINITE: &str =
    "the model's logits are not numbers: its weights may be damaged";

/// How the next token is chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// What the logits are divided by. At 0 the likeliest token is always chosen.
    pub temperature: f32,
    /// Tokens are left out if they are less likely than this, relative to the likeliest.
    pub min_p: f32,
    /// The same seed gives the same text.
    pub seed: u32,
}

impl Sampling {
    /// Always the likeliest token.
    pub const GREEDY: Self = Self { temperature: 0.0, min_p: 1.0, seed: 0 };
    /// Suits a chat. Give it a seed of your own.
    pub const CHAT: Self = Self { temperature: 0.7, min_p: 0.1, seed: 0 };
}

pub(crate) struct Sampler {
    /// `Sampling` of `sample/draws.wgsl`.
    settings: Region,
    greedy: bool,
    peaks: Op,
    pick_peak: Op,
    draw: [Op; 2],
}

impl Sampler {
    pub fn new(kernels: &mut Kernels<'_>, buffers: &Buffers, vocabulary: u32) -> Result<Self> {
        let Buffers { logits, tokens, positions, .. } = buffers;
        let slices = vocabulary.div_ceil(2 * THREADS).min(THREADS);
        let (peaks, draws) = (kernels.words(2 * slices)?, kernels.words(2 * slices)?);
        let settings = kernels.words(3)?;
        let constants = &[("VOCABULARY", vocabulary), ("SLICES", slices), ("NO_TOKEN", NO_TOKEN)];
        let mut bind = |stage, operands: &[&Region], workgroups| {
            let text = &[include_str!("../wgsl/sample/best.wgsl"), stage].concat();
            kernels.bind(Shader { text, constants }, operands, workgroups)
        };
        let pick = include_str!("../wgsl/sample/pick.wgsl");
        let noisy = [logits, &peaks, &settings, positions, &draws];
        Ok(Self {
            greedy: true,
            peaks: bind(include_str!("../wgsl/sample/peaks.wgsl"), &[logits, &peaks], slices)?,
            pick_peak: bind(pick, &[&peaks, tokens], 1)?,
            draw: [
                bind(include_str!("../wgsl/sample/draws.wgsl"), &noisy, slices)?,
                bind(pick, &[&draws, tokens], 1)?,
            ],
            settings,
        })
    }

    /// Applies `sampling` to what is recorded and submitted from now on.
    pub fn set(&mut self, context: &Context, sampling: Sampling) -> Result<()> {
        let Sampling { temperature, min_p, seed } = sampling;
        ensure!(
            (0.0..=100.0).contains(&temperature),
            "the temperature is {temperature}, not 0 to 100"
        );
        ensure!((0.0..=1.0).contains(&min_p), "min-p is {min_p}, not 0 to 1");
        self.greedy = temperature == 0.0;
        let reach = (-min_p.ln()).min(1e30);
        Ok(context.write(&self.settings, &[temperature.to_bits(), reach.to_bits(), seed])?)
    }

    /// Records choosing from the first token's logits, into the first of the step's tokens.
    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>) -> Result<()> {
        record(std::slice::from_ref(&self.peaks), pass, 1)?;
        let choose = if self.greedy { std::slice::from_ref(&self.pick_peak) } else { &self.draw };
        record(choose, pass, 1)
    }
}
