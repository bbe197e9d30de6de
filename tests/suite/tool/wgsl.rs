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
fn a_folder_gets_a_file_for_each_listed_kernel() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("new/kernels");
    succeeds(wgsl("windows").arg("--out").arg(&folder));
    let listed = succeeds(&mut wgsl("windows")).lines().count();
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), listed);
    let file = folder.join("attention-vec-Q4_0.wgsl");
    let printed = succeeds(wgsl("windows").arg("attention vec Q4_0"));
    assert_eq!(std::fs::read_to_string(&file).unwrap().trim_end(), printed.trim_end());

    assert!(fails(wgsl("windows").arg("--out").arg(&file)).contains("cannot create"));
    assert!(fails(wgsl("windows").args(["copy", "--out"]).arg(&folder)).contains("--out"));
}

#[test]
fn unknown_targets_and_kernels_are_named() {
    assert!(fails(&mut wgsl("voodoo")).contains("voodoo"));
    assert!(fails(wgsl("portable").arg("softmax")).contains("no kernel \"softmax\""));
}
