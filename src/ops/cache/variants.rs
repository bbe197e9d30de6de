//! Every variant of the cache's own kernels.

use super::{append, copy, tables};
use crate::{Capabilities, Format, KernelSource};

pub(in crate::ops) fn kernels(capabilities: &Capabilities) -> Vec<KernelSource> {
    let mut kernels = Vec::new();
    for &format in Format::CACHE {
        kernels.extend([1, 2].map(|sources| {
            let shader = append::shader(capabilities, format, sources);
            KernelSource::new(format!("append {format} from {sources}"), &shader)
        }));
    }
    let copies = [false, true].map(|restore| copy::shader(capabilities, restore));
    for (number, shader) in tables::shaders(capabilities).iter().chain(&copies).enumerate() {
        kernels.push(KernelSource::new(format!("{} {number}", shader.name()), shader));
    }
    kernels
}
