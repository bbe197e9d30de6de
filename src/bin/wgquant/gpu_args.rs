//! The flags that every GPU command takes.

use wgquant::tuning::AppleSku;
use wgquant::{Context, Options, Tier};

use crate::profile_cache::ProfileCache;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct GpuArgs {
    /// Use no optional features, and WebGPU's default limits
    #[arg(long)]
    pub portable: bool,
    /// Use this Apple SKU's table rows on this GPU: m2_ultra or "Apple M2 Ultra"
    #[arg(long, value_name = "NAME")]
    pub sku: Option<AppleSku>,
    /// The highest tier to use: portable, subgroups or matrices
    #[arg(long, conflicts_with = "portable")]
    pub tier: Option<Tier>,
}

impl GpuArgs {
    /// [`Self::open_untuned`], with the profile that `wgquant tune` saved, if there is a usable one.
    pub fn open(&self) -> wgquant::Result<Context> {
        let context = self.open_untuned()?;
        let cache = ProfileCache::of(&context).ok().filter(|_| self.sku.is_none());
        let saved = cache.and_then(|cache| {
            cache.read().inspect_err(|error| log::warn!("{error:#}")).ok().flatten()
        });
        Ok(saved.into_iter().fold(context, Context::with_profile))
    }

    /// Opens the adapter that wgpu's environment variables choose.
    pub fn open_untuned(&self) -> wgquant::Result<Context> {
        let options = match self.portable {
            true => Options::portable(),
            false => Options { tier: self.tier, ..Options::default() },
        };
        let context = Context::open_blocking(&Options { sku: self.sku, ..options })?;
        let reached = context.capabilities().tier;
        if let Some(asked) = self.tier.filter(|&asked| asked > reached) {
            log::warn!("the {asked} tier does not work on this adapter; using {reached}");
        }
        Ok(context)
    }
}
