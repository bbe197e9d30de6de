//! Lists the files under `wgsl/`, so that the library can embed them all.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=wgsl");
    let mut names = Vec::new();
    list(Path::new("wgsl"), "", &mut names)?;
    names.sort();
    let entry = |name| {
        format!(r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/wgsl/{name}"))),"#)
    };
    let table = format!("&[{}]", String::from_iter(names.iter().map(entry)));
    let folder = env::var_os("OUT_DIR").expect("Cargo sets this for a build script");
    fs::write(Path::new(&folder).join("wgsl_files.rs"), table)
}

/// Adds the shaders in `folder`, at any depth, with `prefix` ahead of their names.
fn list(folder: &Path, prefix: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            list(&entry.path(), &format!("{name}/"), names)?;
        } else if name.ends_with(".wgsl") {
            names.push(name);
        }
    }
    Ok(())
}
