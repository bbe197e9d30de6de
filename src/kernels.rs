//! Every kernel as text, for compilers other than the one at hand.

use crate::gpu::Shader;
use crate::{Capabilities, Result, gpu, measure, ops};

/// One variant of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelSource {
    /// The operation and what sets this variant apart, as in `attention vec Q4_0`.
    pub name: String,
    /// A whole module, whose entry point is `main`.
    pub wgsl: String,
}

impl KernelSource {
    pub(crate) fn new(name: impl Into<String>, shader: &Shader) -> Self {
        Self { name: name.into(), wgsl: shader.source() }
    }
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
    capabilities.check()?;
    let others = gpu::probes(capabilities).into_iter().chain([measure::copy_shader(capabilities)]);
    let mut kernels = ops::variants::kernels(capabilities)?;
    kernels.extend(others.map(|shader| KernelSource::new(shader.name(), &shader)));
    Ok(kernels)
}
