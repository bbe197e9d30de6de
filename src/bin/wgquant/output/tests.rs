//! An output is whole or absent, whatever goes wrong.

use tempfile::TempDir;

use super::*;

/// A folder that holds one file, `old`, and that file's path.
fn folder_with_old_file() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old");
    fs::write(&path, "old").unwrap();
    (folder, path)
}

fn assert_holds_only(folder: &TempDir, text: &str) {
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(folder.path().join("old")).unwrap(), text);
}

fn write_new(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    let mut output = Output::create(path, inputs)?;
    output.write_all(b"new")?;
    output.commit()
}

fn refusal(path: &Path, inputs: &[PathBuf]) -> String {
    format!("{:#}", write_new(path, inputs).unwrap_err())
}

#[test]
fn only_a_commit_replaces_the_target() {
    let (folder, path) = folder_with_old_file();
    Output::create(&path, &[]).unwrap().write_all(b"abandoned").unwrap();
    assert_holds_only(&folder, "old");
    write_new(&path, &[]).unwrap();
    assert_holds_only(&folder, "new");
}

#[test]
fn an_input_is_never_overwritten() {
    let (folder, input) = folder_with_old_file();
    let links = tempfile::tempdir().unwrap();
    fs::hard_link(&input, links.path().join("hard")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(&input, links.path().join("soft")).unwrap();
    let aliases = fs::read_dir(&links).unwrap().map(|entry| entry.unwrap().path());
    for alias in aliases.chain([input.clone(), folder.path().join("./old")]) {
        assert!(refusal(&alias, std::slice::from_ref(&input)).contains("overwrite the input"));
        assert!(refusal(&input, &[alias]).contains("overwrite the input"));
    }
    assert_holds_only(&folder, "old");
}

#[test]
fn an_unusable_target_is_refused_before_any_work() {
    let (folder, _) = folder_with_old_file();
    for path in [folder.path(), &folder.path().join("absent/new"), &folder.path().join("absent/")] {
        let error = Output::create(path, &[]).err().unwrap();
        assert!(error.to_string().starts_with("cannot write"), "{error}");
    }
    assert_holds_only(&folder, "old");
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use libc::{SIGHUP, SIGINT, SIGTERM};

    use super::*;

    #[test]
    fn permissions_are_those_of_a_plain_write() {
        let (folder, old) = folder_with_old_file();
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        let new = folder.path().join("new");
        write_new(&new, &[]).unwrap();
        assert_eq!(mode(&new), mode(&old));
        fs::set_permissions(&old, PermissionsExt::from_mode(0o640)).unwrap();
        write_new(&old, &[]).unwrap();
        assert_eq!(mode(&old), 0o640);
        fs::set_permissions(&old, PermissionsExt::from_mode(0o440)).unwrap();
        assert!(refusal(&old, &[]).contains("read-only"));
    }

    #[test]
    fn a_link_is_written_through() {
        let (folder, _) = folder_with_old_file();
        for name in ["old", "absent"] {
            let link = folder.path().join(format!("link to {name}"));
            symlink(name, &link).unwrap();
            write_new(&link, &[]).unwrap();
            assert!(link.is_symlink());
            assert_eq!(fs::read(folder.path().join(name)).unwrap(), b"new");
        }
        symlink("loop", folder.path().join("loop")).unwrap();
        assert!(refusal(&folder.path().join("loop"), &[]).contains("symbolic links"));
    }

    #[test]
    fn a_pipe_is_written_directly() {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        std::thread::scope(|scope| {
            scope.spawn(|| write_new(&pipe, &[]).unwrap());
            assert_eq!(fs::read(&pipe).unwrap(), b"new");
        });
        assert!(!pipe.is_file());
    }

    /// Runs the current test again in a process of its own, after the shell commands `setup`.
    /// There it applies `fault` to an output; here it checks that nothing changed.
    fn in_child(setup: &str, exit_code: i32, fault: fn(Output)) {
        if let Some(path) = std::env::var_os("WGQUANT_TEST_OUTPUT") {
            return fault(Output::create(path.as_ref(), &[]).unwrap());
        }
        let (folder, path) = folder_with_old_file();
        let mut shell = Command::new("sh");
        // The tests may themselves run with signals ignored, which a shell cannot undo.
        // SAFETY: `signal` may be called between `fork` and `exec`.
        unsafe {
            shell.pre_exec(|| {
                for signal in [SIGHUP, SIGINT, SIGTERM] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(())
            });
        }
        let child = shell
            .args(["-c", &format!("{setup}\nexec \"$0\" --exact \"$1\"")])
            .arg(std::env::current_exe().unwrap())
            .arg(std::thread::current().name().unwrap())
            .env("WGQUANT_TEST_OUTPUT", path)
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&child.stdout).contains("running 1 test"), "{child:?}");
        assert_eq!(child.status.code(), Some(exit_code), "{child:?}");
        assert_holds_only(&folder, "old");
    }

    /// Writes a little, sends this process `signals` in turn, and waits for them to end it.
    fn signalled(mut output: Output, signals: &[i32]) {
        output.write_all(b"partial").unwrap();
        for &signal in signals {
            // SAFETY: this takes no pointers. A handler has run by the time that it returns.
            assert_eq!(unsafe { libc::raise(signal) }, 0);
        }
        std::thread::sleep(std::time::Duration::from_secs(60));
    }

    #[test]
    fn ctrl_c_leaves_the_old_file_and_no_other() {
        in_child("", 130, |output| signalled(output, &[SIGINT]));
    }

    #[test]
    fn a_hang_up_leaves_the_old_file_and_no_other() {
        in_child("", 129, |output| signalled(output, &[SIGHUP]));
    }

    #[test]
    fn ignored_signals_stay_ignored_and_another_still_cleans_up() {
        in_child("trap '' HUP INT", 143, |output| signalled(output, &[SIGHUP, SIGINT, SIGTERM]));
    }

    #[test]
    fn running_out_of_room_leaves_the_old_file_and_no_other() {
        in_child("trap '' XFSZ; ulimit -f 1", 0, |mut output| {
            let error = output.write_all(&[0; 1 << 16]).unwrap_err();
            assert!(error.to_string().contains("old\": File too large"), "{error}");
        });
    }
}
