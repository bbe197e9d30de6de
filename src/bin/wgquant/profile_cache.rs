//! The profiles in the user's cache folder, one for each device.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use wgquant::Context;
use wgquant::tuning::{Profile, ProfileError};

use crate::output::Output;

/// The file that holds a device's profile, whether or not it exists.
pub struct ProfileCache {
    pub path: PathBuf,
    device: String,
}

impl ProfileCache {
    pub fn of(context: &Context) -> Result<Self> {
        // `dirs` reads this variable on Linux alone.
        let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let folder = named.filter(|folder| folder.is_absolute()).or_else(dirs::cache_dir);
        let folder = folder.context("there is no cache folder; set XDG_CACHE_HOME")?;
        let device = context.device_key();
        Ok(Self { path: folder.join("wgquant").join(format!("{device}.profile")), device })
    }

    /// The saved profile, if there is a file. One that cannot be used here is an error.
    pub fn read(&self) -> Result<Option<Profile>> {
        let read = || {
            let mut bytes = Vec::new();
            match File::open(&self.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                file => file?.take(Profile::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?,
            };
            let profile = Profile::parse(&bytes)?;
            profile.check(&self.device)?;
            anyhow::Ok(Some(profile))
        };
        read().with_context(|| format!("cannot use the profile {:?}", self.path))
    }

    /// Applies `change` to the profile as it is now, and replaces the file with the result.
    /// Updates take turns, also between processes.
    ///
    /// A file of a newer format is left alone. Any other unusable one is moved aside, as `.old`.
    pub fn update(&self, change: impl FnOnce(&mut Profile) -> Result<()>) -> Result<Profile> {
        let _lock = self.lock()?;
        let saved = match self.read() {
            Ok(saved) => saved,
            Err(error) => match error.downcast_ref() {
                Some(ProfileError::Newer { .. }) => {
                    bail!("{error:#}; update wgquant, or set XDG_CACHE_HOME to another folder")
                }
                Some(_) => {
                    let aside = self.path.with_extension("old");
                    fs::rename(&self.path, &aside)
                        .with_context(|| format!("cannot write {aside:?}"))?;
                    log::warn!("{error:#}. It is kept as {aside:?}");
                    None
                }
                None => return Err(error),
            },
        };
        let mut profile = saved.unwrap_or_else(|| Profile::new(&self.device));
        change(&mut profile)?;
        let mut output = Output::create(&self.path, &[])?;
        output.write_all(profile.to_string().as_bytes())?;
        output.commit()?;
        Ok(profile)
    }

    /// Waits for the sole right to update, which lasts until the result is dropped.
    ///
    /// The lock is on a file of its own, which is never removed, since the profile's is replaced.
    fn lock(&self) -> Result<File> {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {folder:?}"))?;
        }
        let path = self.path.with_extension("lock");
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        let file = file.with_context(|| format!("cannot write {path:?}"))?;
        fs4::FileExt::lock(&file).with_context(|| format!("cannot lock {path:?}"))?;
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use wgquant::tuning::{Entry, Shape};
    use wgquant::{AttentionDesc, Capabilities, Format, wgpu};

    use super::*;

    #[test]
    fn updates_at_once_keep_every_shape() {
        let (folder, start) = (tempfile::tempdir().unwrap(), Barrier::new(8));
        let path = folder.path().join("wgquant/device.profile");
        let cache = ProfileCache { path, device: "device".to_owned() };
        let device = Capabilities::portable(wgpu::Backend::Vulkan);
        let save = |heads| {
            let shape = Shape::from(&AttentionDesc::new(heads, 1, 32, 1, Format::F16));
            start.wait();
            cache
                .update(|profile| Ok(profile.set_measured(&device, shape, 0, Entry::Builtin)?))
                .unwrap();
        };
        std::thread::scope(|scope| {
            for heads in 1..=8 {
                scope.spawn(move || save(heads));
            }
        });
        assert_eq!(cache.read().unwrap().unwrap().shapes().count(), 8);
    }
}
