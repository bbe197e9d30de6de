//! Every kernel through naga's validator and its writers for Metal, DX12 and Vulkan.

use std::collections::HashSet;

use naga::back::{hlsl, msl, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities as Allowed, ModuleInfo};
use naga::{AddressSpace, Module, ShaderStage, StorageAccess};
use wgquant::{Capabilities, KernelSource, Tier, kernels};

use super::{files, module, workgroup_bytes};
use crate::support::targets;

/// What a shader for `device` may use.
fn allowed(device: &Capabilities) -> Allowed {
    let mut allowed = Allowed::empty();
    allowed.set(Allowed::IMMEDIATES, device.immediate_bytes > 0);
    allowed.set(Allowed::SUBGROUP, device.tier >= Tier::Subgroups);
    allowed
        .set(Allowed::SHADER_FLOAT16 | Allowed::COOPERATIVE_MATRIX, device.tier == Tier::Matrices);
    allowed
}

/// Writes a kernel's translation to the folder that `variable` names, if it is set.
fn keep(variable: &str, device: &Capabilities, name: &str, extension: &str, text: &str) {
    if let Some(folder) = std::env::var_os(variable) {
        let file = format!("{} {} {name}.{extension}", device.backend, device.tier);
        std::fs::write(std::path::Path::new(&folder).join(file.replace(' ', "-")), text).unwrap();
    }
}

/// The HLSL that wgpu's DX12 back end hands to a statically linked DXC.
fn to_hlsl(name: &str, module: &Module, info: &ModuleInfo) -> String {
    // Constant buffers, read-only buffers and writable ones each count their own registers.
    let mut used = [0; 3];
    let mut next = |space| {
        let class = match space {
            AddressSpace::Storage { access } if access.contains(StorageAccess::STORE) => 2,
            AddressSpace::Storage { .. } => 1,
            _ => 0,
        };
        used[class] += 1;
        hlsl::BindTarget { register: used[class] - 1, ..Default::default() }
    };
    let globals = module.global_variables.iter();
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_7,
        immediates_target: Some(next(AddressSpace::Immediate)),
        binding_map: globals.filter_map(|(_, v)| Some((v.binding?, next(v.space)))).collect(),
        special_constants_binding: Some(next(AddressSpace::Uniform)),
        fake_missing_bindings: false,
        restrict_indexing: true,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let pipeline = hlsl::PipelineOptions {
        entry_point: Some((ShaderStage::Compute, "main".to_owned())),
        ..Default::default()
    };
    let mut text = String::new();
    let found = hlsl::Writer::new(&mut text, &options, &pipeline)
        .write(module, info, None)
        .unwrap_or_else(|error| panic!("{name} to HLSL: {error}"));
    assert_eq!(found.entry_point_names[0].as_deref(), Ok("main"), "{name}");
    text
}

/// Translates every kernel of `device`, and returns their names.
fn translate_all(device: &Capabilities) -> HashSet<String> {
    let mut names = HashSet::new();
    for KernelSource { name, wgsl, .. } in kernels(device).unwrap() {
        let (module, info) = module(&name, &wgsl, allowed(device));
        let limits = &device.limits;
        assert!(workgroup_bytes(&module) <= limits.max_compute_workgroup_storage_size, "{name}");
        let threads: u32 = module.entry_points[0].workgroup_size.iter().product();
        assert!(threads <= limits.max_compute_invocations_per_workgroup, "{name}");

        let restrict = BoundsCheckPolicy::Restrict;
        let options = msl::Options {
            lang_version: (2, 4),
            bounds_check_policies: BoundsCheckPolicies {
                index: restrict,
                buffer: restrict,
                ..Default::default()
            },
            zero_initialize_workgroup_memory: false,
            force_loop_bounding: false,
            ..Default::default()
        };
        let (text, found) = msl::write_string(&module, &info, &options, &Default::default())
            .unwrap_or_else(|error| panic!("{name} to MSL: {error}"));
        assert!(found.entry_point_names[0].is_ok(), "{name}: {:?}", found.entry_point_names);
        // Metal compiles with fast math.
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let unsafe_word = words.find(|word| ["INFINITY", "NAN", "tanh"].contains(word));
        assert_eq!(unsafe_word, None, "{name}");
        keep("WGQUANT_TEST_MSL_FOLDER", device, &name, "metal", &text);

        let options = spv::Options { lang_version: (1, 3), ..Default::default() };
        spv::write_vec(&module, &info, &options, None)
            .unwrap_or_else(|error| panic!("{name} to SPIR-V: {error}"));

        // HLSL has no cooperative matrices.
        if !wgsl.contains("enable wgpu_cooperative_matrix") {
            keep(
                "WGQUANT_TEST_HLSL_FOLDER",
                device,
                &name,
                "hlsl",
                &to_hlsl(&name, &module, &info),
            );
        }
        assert!(names.insert(name.clone()), "{name} is listed twice");
    }
    names
}

#[test]
fn every_kernel_for_a_mac_translates() {
    assert!(translate_all(&targets::mac()).contains("attention matrix Q4_0"));
}

#[test]
fn every_kernel_for_an_nvidia_card_translates() {
    assert!(translate_all(&targets::nvidia()).contains("attention matrix mla"));
}

#[test]
fn every_kernel_for_windows_translates() {
    assert!(translate_all(&targets::windows()).contains("subgroup probe"));
}

#[test]
fn every_portable_kernel_translates() {
    assert!(translate_all(&targets::browser(None)).contains("matvec IQ1_M 4096 by 1"));
}

#[test]
fn every_wgsl_file_is_in_some_kernel() {
    let devices = [targets::nvidia(), targets::mac(), targets::browser(None)];
    let mut sources: Vec<_> =
        devices.iter().flat_map(|d| kernels(d).unwrap()).map(|k| k.wgsl).collect();
    let decoder =
        wgquant::Decoder { prefix: "w_", format: wgquant::Format::IQ2_XS, group: 0, binding: 0 };
    sources.push(wgquant::decoder_wgsl(&[decoder]).unwrap());
    let markers = sources.iter().flat_map(|source| source.lines());
    let included: HashSet<_> =
        markers.filter_map(|line| line.strip_prefix("// ======== ")?.split(',').next()).collect();
    let missing: Vec<_> = files("wgsl".as_ref())
        .into_iter()
        .filter(|path| {
            !included.iter().any(|name| *path == std::path::Path::new("wgsl").join(name))
        })
        .collect();
    assert!(missing.is_empty(), "`kernels` lacks {missing:?}");
}
