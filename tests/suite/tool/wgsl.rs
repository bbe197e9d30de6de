//! `wgquant wgsl`.

use std::process::Command;

use super::{fails, succeeds, wgquant};

fn wgsl(target: &str) -> Command {
    let mut command = wgquant(["wgsl", "--target", target]);
    // With no back end allowed, any use of a GPU would fail.
    command.env("WGPU_BACKEND", "none");
    command
}

#[test]
fn a_listed_kernel_prints_as_valid_wgsl_that_names_its_files() {
    for (target, kernel) in [("NVIDIA", "matrix"), ("m4_max", "vec"), ("browser", "vec")] {
        let name = format!("attention {kernel} Q4_0");
        assert!(succeeds(&mut wgsl(target)).lines().any(|listed| listed == name));
        let text = succeeds(wgsl(target).arg(name.to_uppercase()));
        // A browser needs this directive, which naga does not know.
        naga::front::wgsl::parse_str(&text.replace("enable subgroups;", "")).unwrap();
        for file in [&format!("kernels/attention_{kernel}.wgsl"), "formats/q4_0.wgsl"] {
            assert!(text.contains(file), "{target} lacks {file}");
        }
    }
}

#[test]
fn unknown_targets_and_kernels_are_named() {
    assert!(fails(&mut wgsl("voodoo")).contains("voodoo"));
    assert!(fails(wgsl("portable").arg("softmax")).contains("no kernel \"softmax\""));
}
