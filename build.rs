//! Derives the version of the attention kernels from their source, so that profiles go stale by themselves.

use std::path::Path;
use std::{fs, io};

/// What attention shaders are assembled from, and the rules that shape and dispatch them.
const SOURCES: [&str; 6] = [
    "src/ops/attention",
    "wgsl/attention",
    "wgsl/codebooks",
    "wgsl/common",
    "wgsl/formats",
    "wgsl/sources",
];

fn main() -> io::Result<()> {
    let mut hash = 0xcbf2_9ce4_8422_2325;
    for folder in SOURCES {
        println!("cargo::rerun-if-changed={folder}");
        hash = add(hash, Path::new(folder))?;
    }
    // The letter keeps a spreadsheet from taking it for a number.
    println!("cargo::rustc-env=WGQUANT_KERNEL_VERSION=v{hash:016x}");
    Ok(())
}

/// Continues an FNV-1a hash over a file, or over a folder's files in order. Line ends do not count.
fn add(hash: u64, path: &Path) -> io::Result<u64> {
    if path.is_dir() {
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| {
            path.extension().is_some_and(|e| e == "rs" || e == "wgsl") || path.is_dir()
        });
        paths.sort();
        return paths.iter().try_fold(hash, |hash, path| add(hash, path));
    }
    let bytes = fs::read(path)?.into_iter().filter(|byte| *byte != b'\r');
    Ok(bytes.fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)))
}
