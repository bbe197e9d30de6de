//! Noticing that DX12 has fallen back to its slow shader compiler.

use std::sync::Once;

use wgpu::{Backend, Features};

/// Logs a warning, once in a process, if an adapter with these features seems to compile with FXC.
pub(super) fn warn_of_fxc(backend: Backend, offered: Features) {
    static WARNED: Once = Once::new();
    if seems_to_use_fxc(backend, offered) {
        WARNED.call_once(|| {
            log::warn!(
                "DX12 offers nothing of Shader Model 6, so it probably compiles with FXC, which can \
                 take 14 s or more for one kernel. To use DXC, build with wgquant's `static-dxc` \
                 feature or put dxcompiler.dll on the PATH. WGPU_BACKEND=vulkan needs neither"
            );
        });
    }
}

/// wgpu does not say which compiler it chose, but with FXC it withholds all of these features.
fn seems_to_use_fxc(backend: Backend, offered: Features) -> bool {
    let needs_dxc = Features::SUBGROUP | Features::SHADER_F16 | Features::SHADER_INT64;
    backend == Backend::Dx12 && !offered.intersects(needs_dxc)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dx12_without_shader_model_6_is_taken_for_fxc() {
        assert!(seems_to_use_fxc(Backend::Dx12, Features::IMMEDIATES));
        assert!(!seems_to_use_fxc(Backend::Dx12, Features::SUBGROUP));
        assert!(!seems_to_use_fxc(Backend::Dx12, Features::SHADER_INT64));
        assert!(!seems_to_use_fxc(Backend::Vulkan, Features::IMMEDIATES));
    }
}
