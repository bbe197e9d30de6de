//! The SPIR-V of every listed kernel, against Khronos's validator.

use std::process::Command;

use crate::gpu::spirv::translate;
use crate::kernels::shaders;
use crate::{Attention, AttentionDesc, Capabilities, Format};

/// naga lays out types outside buffers too. wgpu itself silences this rule.
const TOLERATED: &str = "VUID-StandaloneSpirv-None-10684";
/// `OpCapability StorageInputOutput16`.
const INPUT_OUTPUT_16: [u32; 2] = [2 << 16 | 17, 4436];

/// The validator's first objection to the module at `path`, if it has one.
fn objection(path: &std::path::Path, environment: &str) -> Option<String> {
    let output = Command::new("spirv-val").args(["--target-env", environment]).arg(path).output();
    let output = output.expect("spirv-val must be on the PATH");
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
#[ignore = "it needs spirv-val, which .ci/run installs"]
fn every_kernel_passes_spirv_val() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut with_device_scope = 0;
    for device in [Capabilities::nvidia(), Capabilities::portable(wgpu::Backend::Vulkan)] {
        for (name, shader) in shaders(&device).unwrap() {
            let words = translate(&shader, &shader.source()).unwrap();
            // The validator cannot know that devices with matrices may lack this.
            assert!(!words.windows(2).any(|pair| pair == INPUT_OUTPUT_16), "{name}");
            std::fs::write(&file, bytemuck::cast_slice(&words)).unwrap();
            // The validator stops at its first objection. The tolerated one comes after the rules for
            // single instructions, and SPIR-V's own rules, which do not include it, cover the rest.
            let found = match objection(file.path(), "vulkan1.1") {
                Some(text) if text.contains(TOLERATED) => objection(file.path(), "spv1.3"),
                other => other,
            };
            assert_eq!(found, None, "{name}");
            with_device_scope += u32::from(shader.needs_device_scope);
        }
    }
    assert!(with_device_scope > 0, "no kernel had both matrices and mergers");
}

#[test]
fn a_device_that_takes_no_spirv_gets_no_kernel_that_needs_the_capability() {
    let device = Capabilities { takes_spirv: false, ..Capabilities::nvidia() };
    assert!(shaders(&device).unwrap().iter().all(|(_, shader)| !shader.needs_device_scope));
    let desc = AttentionDesc::new(32, 8, 128, 4096, Format::Q8_0);
    let refusal =
        Attention::choose(&device, &desc, 4096, &"kernel=matrix mergers=8".parse().unwrap());
    assert!(refusal.unwrap_err().to_string().contains("PASSTHROUGH_SHADERS"));
}
