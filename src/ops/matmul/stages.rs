//! Which kernel serves how many tokens.

use super::floats::{self, FloatConfig};
use super::matrix::{self, MatrixConfig};
use crate::ops::matvec::{MatvecConfig, MatvecDesc, default_config};
use crate::ops::product::{Product, Tile};
use crate::shader::Shader;
use crate::{Capabilities, Tier};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Config {
    Matvec(MatvecConfig),
    Floats(FloatConfig),
    Matrix(MatrixConfig),
}

/// A kernel, for calls with more tokens than the stage before it takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stage {
    pub most_tokens: u32,
    pub config: Config,
}

impl Stage {
    pub(super) fn tile(&self, capabilities: &Capabilities, product: &Product) -> Tile {
        match self.config {
            Config::Matvec(config) => config.tile(&product.into()),
            Config::Floats(config) => config.tile(product.format),
            Config::Matrix(config) => config.tile(capabilities, product.format),
        }
    }

    pub fn shader(&self, capabilities: &Capabilities, product: &Product) -> Shader {
        // The kernel for one token then has no count to read.
        let product =
            Product { vectors: self.most_tokens, recorded: self.most_tokens > 1, ..*product };
        match self.config {
            Config::Matvec(config) => config.shader(capabilities, product),
            Config::Floats(config) => config.shader(capabilities, &product),
            Config::Matrix(config) => config.shader(capabilities, &product),
        }
    }
}

/// The stages for up to the product's most tokens, in order.
pub(crate) fn stages(capabilities: &Capabilities, product: &Product) -> Vec<Stage> {
    let matvec = |most_tokens: u32, batch: u32| {
        let desc = MatvecDesc { vectors: batch.min(product.vectors), ..product.into() };
        Stage { most_tokens, config: Config::Matvec(default_config(capabilities, &desc, None)) }
    };
    // On Metal no kernel with matrices has been timed.
    let matrices =
        capabilities.tier == Tier::Matrices && capabilities.backend != wgpu::Backend::Metal;
    let on_matrices = matrices.then(|| matrix::rules::stages(capabilities, product)).flatten();
    let (fewest_tiled, tiled) = match on_matrices {
        Some(configs) => (
            matrix::rules::fewest_tokens(capabilities, product),
            Vec::from_iter(
                configs.into_iter().map(|(most, config)| (most, Config::Matrix(config))),
            ),
        ),
        None => match floats::default_config(capabilities, product) {
            Some(config) => (
                floats::fewest_tokens(capabilities, product, &config),
                vec![(u32::MAX, Config::Floats(config))],
            ),
            None => (u32::MAX, Vec::new()),
        },
    };
    let mut stages = vec![matvec(1, 1), matvec(fewest_tiled - 1, 4)];
    stages.extend(tiled.into_iter().map(|(most_tokens, config)| Stage { most_tokens, config }));
    stages.truncate(1 + stages.partition_point(|stage| stage.most_tokens < product.vectors));
    stages
}
