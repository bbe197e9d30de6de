//! The tool, run as a user runs it.

mod attend;
mod bench;
mod check;
mod dequant;
mod info;
mod pick;
mod tune;
mod wgsl;

use std::ffi::OsStr;
use std::process::{Command, Output};

/// The tool with these arguments.
pub fn wgquant(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    // On another machine the tool is not where Cargo built it.
    let tool = std::env::var_os("WGQUANT_TEST_TOOL");
    let tool = tool.unwrap_or_else(|| env!("CARGO_BIN_EXE_wgquant").into());
    let mut command = Command::new(std::path::absolute(tool).unwrap());
    command.args(args).env_remove("RUST_LOG");
    // The user's own profiles stay out of the tests.
    command.env("XDG_CACHE_HOME", std::env::temp_dir().join("wgquant-tests-have-no-cache"));
    command
}

/// What a command prints. It must succeed.
pub fn succeeds(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// A command's error message. It must fail, and not by a panic or a signal.
pub fn fails(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert!(matches!(status.code(), Some(1 | 2)), "{command:?}: {status}: {message}");
    message
}
