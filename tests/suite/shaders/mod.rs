//! What can be checked of the shaders without the device that they are for.

mod memory;
mod translation;

use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Module};

/// The validated module, with its unused parts dropped as a pipeline drops them.
fn module(name: &str, wgsl: &str, allowed: Capabilities) -> (Module, ModuleInfo) {
    // Browsers require this directive, and naga refuses it.
    let wgsl = wgsl.replace("enable subgroups;", "");
    let mut module = naga::front::wgsl::parse_str(&wgsl)
        .unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&wgsl)));
    let validate = |module: &Module| {
        let info = Validator::new(ValidationFlags::all(), allowed).validate(module);
        info.unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&wgsl)))
    };
    validate(&module);
    naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
    let info = validate(&module);
    (module, info)
}

/// Workgroup memory as WebGPU counts it, with each variable rounded up to 16 bytes.
fn workgroup_bytes(module: &Module) -> u32 {
    let shared = module.global_variables.iter().filter(|(_, v)| v.space == AddressSpace::WorkGroup);
    shared.map(|(_, v)| module.types[v.ty].inner.size(module.to_ctx()).next_multiple_of(16)).sum()
}

/// The files under `folder`, at any depth.
fn files(folder: &std::path::Path) -> Vec<std::path::PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}
