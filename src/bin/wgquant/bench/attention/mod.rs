//! The cells of `attention`: the grid, a set of shapes off it, or any shape that the flags give.

mod name;

use anyhow::Result;
use wgquant::Format;
use wgquant::tuning::Knobs;

pub use self::name::parse;
use super::cell::{Cell, given_or};

#[derive(clap::Args)]
#[group(id = "attention")]
#[command(next_help_heading = "Attention")]
pub struct Args {
    /// Time the cell of this name, such as 28x4x128/q8_0+q4_0/20000/3/causal. May be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "shape")]
    cell: Vec<String>,
    #[command(flatten)]
    shape: ShapeArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "shape")]
#[command(next_help_heading = "One attention shape, in place of the grid (K's format is --format)")]
struct ShapeArgs {
    /// Query heads [default: 32]
    #[arg(long, value_name = "N")]
    heads: Option<u32>,
    /// KV heads [default: 8]
    #[arg(long, value_name = "N")]
    kv_heads: Option<u32>,
    /// K's head size [default: 128]
    #[arg(long, value_name = "N")]
    dk: Option<u32>,
    /// V's head size [default: K's]
    #[arg(long, value_name = "N")]
    dv: Option<u32>,
    /// V's format [default: K's]
    #[arg(long, value_name = "FORMAT")]
    v_format: Option<Format>,
    /// V is a view of K, as in MLA
    #[arg(long, conflicts_with = "v_format")]
    view: bool,
    /// Key counts [default: 32768]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    keys: Vec<u32>,
    /// Query counts [default: 1]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    queries: Vec<u32>,
    /// Sequences [default: 1]
    #[arg(long, value_name = "N")]
    sequences: Option<u32>,
    /// Keep each token's heads together
    #[arg(long)]
    token_major: bool,
    /// Causal visibility, and no mask
    #[arg(long)]
    causal: bool,
    /// A window of this many keys, and no mask
    #[arg(long, value_name = "N", conflicts_with = "causal")]
    window: Option<u32>,
    /// Give each head a sink
    #[arg(long)]
    sinks: bool,
    /// Keep the cache in shuffled pages of this many keys
    #[arg(long, value_name = "N")]
    page_len: Option<u32>,
}

impl ShapeArgs {
    fn names(&self, formats: &[Format]) -> Vec<String> {
        let valued = |word: &str, value: Option<u32>| value.map(|value| format!("{word}{value}"));
        let flagged = |word: &str, set: bool| set.then(|| word.to_owned());
        let dk = self.dk.unwrap_or(128);
        let heads = [
            Some(format!("{}x{}x{dk}", self.heads.unwrap_or(32), self.kv_heads.unwrap_or(8))),
            valued("v", self.dv.filter(|dv| *dv != dk)),
            flagged("-view", self.view),
        ];
        let heads = String::from_iter(heads.into_iter().flatten());
        let heads =
            name::NAMED.iter().find(|named| named.1 == heads).map_or(&*heads, |named| named.0);
        let features = [
            valued("/seq", self.sequences.filter(|count| *count != 1)),
            flagged("/token-major", self.token_major),
            flagged("/causal", self.causal),
            valued("/window", self.window),
            flagged("/sinks", self.sinks),
            valued("/page", self.page_len),
        ];
        let features = String::from_iter(features.into_iter().flatten());
        let mut names = Vec::new();
        for k in given_or(formats, &[Format::Q8_0]) {
            let v = self.v_format.filter(|v| v != k).map(|v| format!("+{v}")).unwrap_or_default();
            for keys in given_or(&self.keys, &[32768]) {
                let name = |queries| format!("{heads}/{k}{v}/{keys}/{queries}{features}");
                names.extend(given_or(&self.queries, &[1]).iter().map(name));
            }
        }
        names
    }
}

/// The peers' grid, with `formats` in place of its own if there are any.
fn grid(formats: &[Format]) -> Vec<String> {
    let main = given_or(formats, &[Format::F16, Format::Q8_0, Format::Q4_0]);
    let main = Vec::from_iter(main.iter().filter(|format| Format::CACHE.contains(format)));
    let mut names = Vec::new();
    for (heads, _) in name::NAMED {
        for format in &main {
            let sizes = ["512/1", "4096/1", "32768/1", "32768/4"];
            names.extend(sizes.map(|size| format!("{heads}/{format}/{size}")));
        }
    }
    if formats.is_empty() {
        names.extend(
            ["q4_1", "q5_0", "q5_1", "iq4_nl"].map(|format| format!("gqa4/{format}/32768/1")),
        );
    }
    names.extend(main.iter().map(|format| format!("gqa4/{format}/131072/1")));
    names
}

pub fn cells(args: &Args, formats: &[Format], off_grid: bool, knobs: Knobs) -> Result<Vec<Cell>> {
    let names = if off_grid {
        include_str!("off-grid.txt").lines().map(str::to_owned).collect()
    } else if !args.cell.is_empty() {
        args.cell.clone()
    } else if args.shape != ShapeArgs::default() {
        args.shape.names(formats)
    } else {
        grid(formats)
    };
    names.iter().map(|name| Cell::new(name, parse(name)?.with_knobs(knobs))).collect()
}
