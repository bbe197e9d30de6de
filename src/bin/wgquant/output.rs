//! Output files that appear whole or not at all.

mod signals;

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempPath;

/// A file being written beside its target, which [`commit`](Self::commit) replaces with it.
///
/// Until then the target is untouched, and an error, a panic or a signal to stop removes what was
/// written. Writes are not buffered.
pub struct Output {
    file: File,
    target: PathBuf,
    /// `None` for a device or a pipe, which has nothing to lose and is written directly.
    temporary: Option<PathBuf>,
}

impl Output {
    /// Starts the file that will become `path`, which must not be any of `inputs`.
    pub fn create(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        Self::start(path, inputs).with_context(|| format!("cannot write {path:?}"))
    }

    fn start(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            result => Some(result?),
        };
        if let Some(existing) = &existing {
            if !existing.is_file() {
                let file = File::options().write(true).open(path)?;
                return Ok(Self { file, target: path.to_owned(), temporary: None });
            }
            for input in inputs.iter().filter(|input| input.is_file()) {
                if same_file::is_same_file(path, input)? {
                    bail!("that would overwrite the input {input:?}");
                }
            }
            ensure!(!existing.permissions().readonly(), "the file is read-only");
        }

        let names_a_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        ensure!(!names_a_folder, "there is no such folder, and a file's name is needed");
        let target = follow_links(path)?;
        let folder = target.parent().context("that is not the name of a file")?;
        let mut unfinished = unfinished();
        // `File::create_new` gives the usual permissions, where `tempfile` would give private ones.
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".wgquant-")
            .make_in(folder, |path| File::create_new(path))?
            .into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        let output = Self { file, target, temporary: Some(temporary.to_path_buf()) };
        unfinished.push(temporary);
        Ok(output)
    }

    /// Puts the finished file in place.
    pub fn commit(self) -> Result<()> {
        let Some(temporary) = &self.temporary else { return Ok(()) };
        // Some file systems report a full disk only when the data is flushed.
        let result = self.file.sync_all().and_then(|()| fs::rename(temporary, &self.target));
        Ok(result.map_err(|error| self.explain(error))?)
    }

    fn explain(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {:?}: {error}", self.target))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| self.explain(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Output {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        unfinished().retain(|path| Some(&**path) != self.temporary.as_deref());
    }
}

/// The temporary files in use. Each is deleted when it leaves the list, as all do on a signal.
fn unfinished() -> MutexGuard<'static, Vec<TempPath>> {
    static PATHS: Mutex<Vec<TempPath>> = Mutex::new(Vec::new());
    static HANDLER: Once = Once::new();
    let lock = || PATHS.lock().unwrap_or_else(PoisonError::into_inner);
    HANDLER.call_once(|| {
        let clean_up = move |exit_code| {
            let mut paths = lock();
            paths.clear();
            std::process::exit(exit_code);
        };
        signals::on_stop(clean_up);
    });
    lock()
}

/// The file that a write to `path` reaches, whether or not it exists yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    while path.is_symlink() {
        path.set_file_name(fs::read_link(&path)?);
    }
    Ok(path)
}

#[cfg(test)]
mod tests;
