//! `wgquant pick`: the Apple table's answer, before any fallback for a device's limits.

use clap::value_parser;
use wgquant::Format;
use wgquant::tuning::{self, AppleGpu, AppleSku, Pick};

#[derive(clap::Args)]
pub struct Args {
    /// The chip: m2_ultra, "Apple M2 Ultra", or generic
    #[arg(long, value_name = "NAME")]
    sku: AppleSku,
    /// The Apple GPU family [default: the SKU's own, or 0 for generic]
    #[arg(long, value_name = "N")]
    family: Option<u32>,
    /// The format of K
    #[arg(long, value_name = "FORMAT")]
    dtype: Format,
    /// The size of a K head
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    dk: u32,
    /// The size of a V head [default: that of a K head]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    dv: Option<u32>,
    /// The number of keys
    #[arg(long, value_name = "N")]
    kv_len: u32,
    /// The number of query rows
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    queries: u32,
    /// Print {"sku", "q", "ne", "source"}, where source names the rule that answered
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Answer {
    sku: &'static str,
    q: u32,
    ne: u32,
    source: String,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let &Args { sku, dtype, dk, kv_len, queries, .. } = args;
    let gpu = AppleGpu { sku, family: args.family.unwrap_or(sku.family()) };
    let Pick { q, ne, rule } = tuning::pick(gpu, dtype, dk, args.dv.unwrap_or(dk), kv_len, queries);
    if args.json {
        let answer = Answer { sku: sku.name(), q, ne, source: rule.to_string() };
        outln!("{}", serde_json::to_string(&answer)?)?;
    } else {
        outln!("{sku}: Q {q}, NE {ne} ({rule})")?;
    }
    Ok(())
}
