//! Finding a model on disk, or downloading it from Hugging Face.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context as _, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};
use wgquant::gguf::Header;

use crate::terminal::note;

/// The file that `model` names: itself, or the download of `OWNER/REPO:FILE`.
pub fn locate(model: &Path) -> Result<PathBuf> {
    let remote = model.to_str().and_then(|name| name.split_once(':'));
    let Some((repository, file)) =
        remote.filter(|(repository, _)| repository.matches('/').count() == 1 && !model.exists())
    else {
        return Ok(model.to_owned());
    };
    let relative = format!("{repository}/{file}");
    ensure!(relative.split('/').all(is_plain), "{model:?} is neither a file nor OWNER/REPO:FILE");
    let folder = match env::var_os("WGQUANT_MODELS") {
        Some(folder) => folder.into(),
        None => dirs::cache_dir()
            .context("there is no cache folder: set WGQUANT_MODELS")?
            .join("wgquant/models"),
    };
    let path = folder.join(relative);
    if !path.exists() {
        let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!("{}/{repository}/resolve/main/{file}", endpoint.trim_end_matches('/'));
        note(format_args!("Downloading {url} to {}", path.display()));
        download(&url, &path).with_context(|| format!("cannot download {repository}:{file}"))?;
    }
    Ok(path)
}

/// Whether `name` means the same in a URL as in a folder, and stays inside that folder.
fn is_plain(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-+".contains(c);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(allowed)
}

/// Saves `url` as `path`, which appears only once it is a whole GGUF file.
fn download(url: &str, path: &Path) -> Result<()> {
    #[allow(deprecated, reason = "the post-quantum provider takes minutes to compile")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let patience = Some(Duration::from_secs(60));
    let config = ureq::Agent::config_builder().tls_config(tls.build());
    let agent = config.timeout_connect(patience).build().new_agent();
    let mut request = agent.get(url);
    if let Ok(token) = env::var("HF_TOKEN") {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let body = request.call()?.into_body();

    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    let bar = body.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style);
    let folder = path.parent().context("the path has no folder")?;
    fs::create_dir_all(folder)?;
    let mut partial = tempfile::NamedTempFile::with_suffix_in(".partial", folder)?;
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut partial)?;
    bar.finish_and_clear();
    Header::read(partial.as_file())?;
    partial.persist(path)?;
    Ok(())
}
