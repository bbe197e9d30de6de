//! Matmul's kernels for the list of all kernels. Each costs every compiler in CI time, so there are few.

use super::pack;
use super::stages::{Config, Stage, stages};
use crate::shader::Shader;
use crate::{Capabilities, Format, MatmulDesc, Result, Tier};

const TOKENS: u32 = 2048;

/// Each format's kernel for the most tokens, and every stage of one format with a bias and `accumulate`.
pub(in crate::ops) fn shaders(capabilities: &Capabilities) -> Result<Vec<(String, Shader)>> {
    let desc = |format| MatmulDesc::new(format, 4096, 4096, TOKENS);
    let largest = |capabilities: &Capabilities, format| {
        let product = desc(format).checked()?;
        let named = |stage: Stage| {
            (format!("{} {format}", kernel(&stage)), stage.shader(capabilities, &product))
        };
        Result::Ok(stages(capabilities, &product).pop().map(named))
    };
    let mut shaders = Vec::new();
    for &format in Format::ALL {
        shaders.extend(largest(capabilities, format)?);
    }

    let product = MatmulDesc { bias: true, accumulate: true, ..desc(Format::Q4_K) }.checked()?;
    let stages = stages(capabilities, &product);
    for stage in &stages {
        let name =
            format!("{} Q4_K with addends up to {}", kernel(stage), stage.most_tokens.min(TOKENS));
        shaders.push((name, stage.shader(capabilities, &product)));
    }
    if stages.iter().any(|stage| matches!(stage.config, Config::Matrix(_))) {
        shaders.push(("matmul matrix pack".to_owned(), pack::shader(capabilities)));
        // What the device runs if its matrices are not used.
        let without = Capabilities { tier: Tier::Subgroups, ..capabilities.clone() };
        shaders.extend(largest(&without, Format::Q4_K)?);
    }
    Ok(shaders)
}

fn kernel(stage: &Stage) -> &'static str {
    match stage.config {
        Config::Matvec(_) => "matvec",
        Config::Floats(_) => "matmul tiled",
        Config::Matrix(_) => "matmul matrix",
    }
}
