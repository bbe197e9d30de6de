//! The cells of `append` and `cache`: what a growing, paged or windowed cache costs.

use anyhow::Result;
use wgquant::Format;
use wgquant::measure::{AppendWorkload, BareAttention};

use super::attention::parse;
use super::cell::{Cell, given_or};

/// Each figure comes after the one that it is to be compared with.
const COMPARED: [&str; 7] = [
    "32768/1/causal",
    "32768/1/causal/page16",
    "32768/1/causal/page64",
    "4096/1/causal",
    "131072/1/window4096",
    "4096/1",
    "131072/1/mask-window4096",
];

pub fn cache_cells(formats: &[Format]) -> Result<Vec<Cell>> {
    let mut cells = Vec::new();
    let formats = given_or(formats, &[Format::Q8_0, Format::F16]);
    for format in formats.iter().filter(|format| Format::CACHE.contains(format)) {
        for rest in COMPARED {
            let name = format!("gqa4/{format}/{rest}");
            cells.push(Cell::new(&name, parse(&name)?)?);
        }
        let name = format!("gqa4/{format}/4096/1/causal");
        let bare = Cell::new(&format!("{name}/record-bare"), BareAttention::from(parse(&name)?))?;
        let library = Cell::new(&format!("{name}/record-wgquant"), parse(&name)?)?;
        cells.extend([bare, library].map(Cell::of_recording));
    }
    Ok(cells)
}

pub fn append_cells(formats: &[Format]) -> Result<Vec<Cell>> {
    let alike = given_or(formats, Format::CACHE).iter().filter(|f| Format::CACHE.contains(f));
    let mixed = formats.is_empty().then_some((Format::Q8_0, Format::Q4_0));
    let mut cells = Vec::new();
    for (k, v) in alike.map(|format| (*format, *format)).chain(mixed) {
        let formats = if k == v { k.to_string() } else { format!("{k}+{v}") };
        for tokens in [1, 8] {
            let name = format!("gqa4/{formats}/{tokens}");
            cells.push(Cell::new(&name, AppendWorkload::new(k, v, tokens))?);
        }
    }
    Ok(cells)
}
