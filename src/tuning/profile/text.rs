//! A profile as text.

use std::collections::BTreeMap;
use std::fmt;

use super::{Buckets, Entry, KERNEL_VERSION, Profile, Shape, commonest, key};
use crate::Format;
use crate::tuning::{KV_BUCKET_STARTS, Knobs};

const MAGIC: &str = "wgquant-profile";
const FORMAT_VERSION: u32 = 1;

/// Why a profile cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum ProfileError {
    /// Bytes that are not UTF-8.
    #[error("it is not UTF-8 text; save it with that encoding")]
    NotUtf8,
    /// More than [`Profile::MAX_BYTES`].
    #[error("it has over {} bytes, which no profile has", Profile::MAX_BYTES)]
    TooLarge,
    /// A format that only a later release reads.
    #[error("it has format {found}, and this release of wgquant reads only {FORMAT_VERSION}")]
    Newer { found: u32 },
    /// Text that breaks the format.
    #[error("line {line}: {problem}")]
    Damaged { line: usize, problem: String },
    /// A profile of another adapter, back end or tier.
    #[error("it was measured on {found}, and this is {wanted}")]
    Foreign { found: String, wanted: String },
    /// A profile of other kernels.
    #[error("it was measured with kernels {found}, and these are {KERNEL_VERSION}; tune again")]
    Stale { found: String },
}

impl Profile {
    /// The largest text that is read. A sweep of the whole grid takes under 200 kB.
    pub const MAX_BYTES: usize = 4 << 20;

    /// Reads a profile. Letter case, blank lines, `#` comments, a byte-order mark, and the quotes
    /// and separators that a spreadsheet adds make no difference.
    pub fn parse(bytes: &[u8]) -> Result<Self, ProfileError> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(ProfileError::TooLarge);
        }
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or(ProfileError::NotUtf8)?.to_ascii_lowercase();
        let mut reader = Reader::default();
        let mut line = 1;
        for (number, text) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
            let separates = |c: char| c.is_whitespace() || ",;\"\u{feff}".contains(c);
            let words = text.split(separates).filter(|word| !word.is_empty());
            let words: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
            if words.is_empty() {
                continue;
            }
            line = number;
            if let [MAGIC, version, ..] = words[..]
                && let Ok(found) = version.parse()
                && found > FORMAT_VERSION
            {
                return Err(ProfileError::Newer { found });
            }
            reader.read(&words).map_err(|problem| ProfileError::Damaged { line, problem })?;
        }
        reader.finish().map_err(|problem| ProfileError::Damaged { line, problem })
    }
}

#[derive(Default)]
struct Reader {
    begun: bool,
    device: Option<String>,
    kernels: Option<String>,
    /// Each bucket's own entry, and last the entry for all.
    shapes: BTreeMap<Shape, [Option<Entry>; KV_BUCKET_STARTS.len() + 1]>,
    shape: Option<Shape>,
    ended: bool,
}

impl Reader {
    fn read(&mut self, words: &[&str]) -> Result<(), String> {
        match words {
            _ if self.ended => return Err("there is text after `end`".to_owned()),
            [MAGIC, "1"] if !self.begun => self.begun = true,
            _ if !self.begun => return Err(format!("a profile starts with `{MAGIC} 1`")),
            ["device", name] => once(&mut self.device, key(name), "the device")?,
            ["kernels", version] => once(&mut self.kernels, key(version), "the kernel version")?,
            ["shape", fields @ ..] => self.shape = Some(shape(fields)?),
            ["keys", from, value @ ..] => {
                let shape = self.shape.ok_or("`keys` comes before any `shape`")?;
                let names = KV_BUCKET_STARTS.map(|start| start.to_string());
                let index =
                    names.iter().map(String::as_str).chain(["all"]).position(|n| n == *from);
                let index = index.ok_or(format!("`keys` takes {} or all", names.join(", ")))?;
                once(
                    &mut self.shapes.entry(shape).or_default()[index],
                    entry(value)?,
                    "this entry",
                )?;
            }
            ["end"] => self.ended = true,
            _ => {
                return Err(
                    "expected `device NAME`, `kernels VERSION`, `shape`, `keys` or `end`".into()
                );
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Profile, String> {
        if !self.ended {
            return Err("the text stops before `end`, so it is cut short".to_owned());
        }
        let shapes = self.shapes.into_iter().map(|(shape, [own @ .., all])| {
            (shape, own.map(|entry| entry.or(all).unwrap_or_default()))
        });
        Ok(Profile {
            device: self.device.ok_or("no line names the device")?,
            kernels: self.kernels.ok_or("no line names the kernel version")?,
            shapes: shapes.filter(|(_, buckets)| *buckets != Buckets::default()).collect(),
        })
    }
}

fn once<T>(place: &mut Option<T>, value: T, what: &str) -> Result<(), String> {
    place.replace(value).map_or(Ok(()), |_| Err(format!("{what} is given twice")))
}

fn shape(fields: &[&str]) -> Result<Shape, String> {
    let field = |name: &str| {
        let value = fields.iter().find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
        value.ok_or(format!("the shape has no `{name}=`"))
    };
    let format = |name| field(name)?.parse::<Format>().map_err(|error| error.to_string());
    let number = |name| field(name)?.parse().map_err(|_| format!("`{name}` is no whole number"));
    let shape = Shape {
        k_format: format("k")?,
        v_format: if field("v")? == "k" { None } else { Some(format("v")?) },
        dk: number("dk")?,
        dv: number("dv")?,
        heads: number("heads")?,
        kv_heads: number("kv_heads")?,
        queries: number("queries")?,
        sequences: number("sequences")?,
    };
    if fields.len() == 8 { Ok(shape) } else { Err("the shape has more than its 8 fields".into()) }
}

fn entry(words: &[&str]) -> Result<Entry, String> {
    match words {
        ["untuned"] => Ok(Entry::Untuned),
        ["builtin"] => Ok(Entry::Builtin),
        _ => {
            let knobs = words.join(" ").parse::<Knobs>().map_err(|error| error.to_string())?;
            // A repeated knob would hide its first value.
            let config =
                knobs.config().filter(|_| knobs.to_string().split(' ').count() == words.len());
            config.map(Entry::Tuned).ok_or("an entry must set every knob, once".to_owned())
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dk, dv, heads, kv_heads, queries, sequences, .. } = self;
        let [k, v] = [self.k_format.name(), self.v_format.map_or("k", Format::name)]
            .map(str::to_ascii_lowercase);
        write!(f, "k={k} v={v} dk={dk} dv={dv} heads={heads} kv_heads={kv_heads} ")?;
        write!(f, "queries={queries} sequences={sequences}")
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Untuned => f.pad("untuned"),
            Self::Builtin => f.pad("builtin"),
            Self::Tuned(config) => config.fmt(f),
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{MAGIC} {FORMAT_VERSION}\ndevice {}\nkernels {}", self.device, self.kernels)?;
        for (shape, buckets) in &self.shapes {
            writeln!(f, "shape {shape}")?;
            let all = commonest(buckets).unwrap_or_default();
            if all != Entry::Untuned {
                writeln!(f, "keys all {all}")?;
            }
            for (from, entry) in KV_BUCKET_STARTS.iter().zip(buckets).filter(|(_, e)| **e != all) {
                writeln!(f, "keys {from} {entry}")?;
            }
        }
        writeln!(f, "end")
    }
}
