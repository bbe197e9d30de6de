//! Every kernel as text, for compilers other than the one at hand.

#[cfg(test)]
mod tests;

use crate::shader::Shader;
use crate::{Capabilities, Result, gpu, measure, ops};

/// One variant of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelSource {
    /// The operation and what sets this variant apart, as in `attention vec Q4_0`.
    pub name: String,
    /// A whole module, whose entry point is `main`. A comment marks where each file of `wgsl/` starts.
    pub wgsl: String,
}

/// Every kernel that such a device can run, in each format and with each feature. Needs no GPU.
///
/// Shapes are endless, so each variant has a typical one.
///
/// ```
/// use wgquant::{Capabilities, kernels, wgpu};
///
/// let all = kernels(&Capabilities::portable(wgpu::Backend::BrowserWebGpu))?;
/// assert!(all.iter().any(|kernel| kernel.name == "attention vec Q4_0"));
/// # Ok::<(), wgquant::Error>(())
/// ```
pub fn kernels(capabilities: &Capabilities) -> Result<Vec<KernelSource>> {
    let source = |(name, shader): (_, Shader)| KernelSource { name, wgsl: shader.source() };
    Ok(shaders(capabilities)?.into_iter().map(source).collect())
}

fn shaders(capabilities: &Capabilities) -> Result<Vec<(String, Shader)>> {
    capabilities.check()?;
    let mut others = gpu::probes(capabilities);
    others.push(("receipt", gpu::receipt_shader(capabilities)));
    others.push(("copy", measure::copy_shader(capabilities)));
    let mut shaders = ops::variants::shaders(capabilities)?;
    shaders.extend(others.into_iter().map(|(name, shader)| (name.to_owned(), shader)));
    Ok(shaders)
}
