//! A profile as text. docs/tuning.md describes the format.

use std::collections::BTreeMap;
use std::fmt;

use super::buckets::{Buckets, Record, Setting};
use super::error::FORMAT_VERSION;
use super::fingerprint::Fingerprint;
use super::{Profile, ProfileError, Schema, key};

const MAGIC: &str = "wgquant-profile";

impl Profile {
    /// Reads a profile. The entries of an operation in `schemas` are checked, and all others are
    /// kept as they are. Format 1 names no operation: its entries belong to the first schema.
    pub(crate) fn read(bytes: &[u8], schemas: &[Schema]) -> Result<Self, ProfileError> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(ProfileError::TooLarge);
        }
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or(ProfileError::NotUtf8)?.to_ascii_lowercase();
        let mut reader = Reader { schemas, ..Reader::default() };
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
struct Reader<'a> {
    schemas: &'a [Schema],
    /// The format's version, or 0 before the first line.
    format: u32,
    device: Option<String>,
    /// Format 1's version of all kernels, which becomes the fingerprint of every entry.
    kernels: Option<Fingerprint>,
    operation: Option<String>,
    shape: Option<String>,
    entries: BTreeMap<(String, String), Buckets>,
    ended: bool,
}

impl Reader<'_> {
    fn read(&mut self, words: &[&str]) -> Result<(), String> {
        match (self.format, words) {
            _ if self.ended => return Err("there is text after `end`".to_owned()),
            (0, [MAGIC, "1"]) => {
                self.format = 1;
                self.operation = self.schemas.first().map(|schema| schema.operation.to_owned());
            }
            (0, [MAGIC, "2"]) => self.format = 2,
            (0, _) => return Err(format!("a profile starts with `{MAGIC} {FORMAT_VERSION}`")),
            (_, ["device", name]) => once(self.device.replace(key(name)), "the device")?,
            (1, ["kernels", version]) => {
                once(self.kernels.replace(Fingerprint(key(version))), "the kernel version")?;
            }
            (2, ["operation", name]) => {
                (self.operation, self.shape) = (Some(verbatim(&[name])?), None);
            }
            (_, ["shape", fields @ ..]) => {
                let operation =
                    self.operation.as_ref().ok_or("`shape` comes before any `operation`")?;
                let schema = self.schema(operation);
                self.shape = Some(schema.map_or(verbatim as _, |schema| schema.shape)(fields)?);
            }
            (1, [line @ "keys", start, setting @ ..]) => self.add(line, start, setting, None)?,
            (2, [line @ "bucket", start, setting @ .., last]) if last.starts_with("shader=") => {
                let shader = Fingerprint(key(&last["shader=".len()..]));
                self.add(line, start, setting, Some(shader))?;
            }
            (2, [line @ "bucket", start, setting @ ..]) => self.add(line, start, setting, None)?,
            (_, ["end"]) => self.ended = true,
            (format, _) => {
                let (header, entry) = if format == 1 {
                    ("kernels VERSION", "keys")
                } else {
                    ("operation NAME", "bucket")
                };
                return Err(format!(
                    "expected `device NAME`, `{header}`, `shape`, `{entry}` or `end`"
                ));
            }
        }
        Ok(())
    }

    /// Adds an entry to the shape in hand. `line` is the first word of its line.
    fn add(
        &mut self,
        line: &str,
        start: &str,
        setting: &[&str],
        shader: Option<Fingerprint>,
    ) -> Result<(), String> {
        let place = self.operation.clone().zip(self.shape.clone());
        let place = place.ok_or_else(|| format!("`{line}` comes before any `shape`"))?;
        let schema = self.schema(&place.0);
        let start =
            bucket(start, schema).map_err(|starts| format!("`{line}` takes {starts} or all"))?;
        let setting = match setting {
            [] => return Err("the entry is empty".to_owned()),
            ["untuned"] => Setting::Untuned,
            ["builtin"] => Setting::Builtin,
            knobs => Setting::Knobs(schema.map_or(verbatim as _, |schema| schema.knobs)(knobs)?),
        };
        let buckets = self.entries.entry(place).or_default();
        once(buckets.insert(start, Record::new(setting, shader)), "this entry")
    }

    fn schema(&self, operation: &str) -> Option<&Schema> {
        self.schemas.iter().find(|schema| schema.operation == operation)
    }

    fn finish(mut self) -> Result<Profile, String> {
        if !self.ended {
            return Err("the text stops before `end`, so it is cut short".to_owned());
        }
        let mut profile = Profile::new(self.device.as_ref().ok_or("no line names the device")?);
        if self.format == 1 && self.kernels.is_none() {
            return Err("no line names the kernel version".to_owned());
        }
        for (place, mut buckets) in std::mem::take(&mut self.entries) {
            if let Some(kernels) = &self.kernels {
                buckets = buckets.measured_with(kernels);
            }
            if let Some(schema) = self.schema(&place.0) {
                buckets = buckets.compacted(schema.bucket_starts);
            }
            profile.keep(place, buckets);
        }
        Ok(profile)
    }
}

/// Requires that a line replaced nothing.
fn once<T>(replaced: Option<T>, what: &str) -> Result<(), String> {
    replaced.map_or(Ok(()), |_| Err(format!("{what} is given twice")))
}

/// The start of the bucket that `word` names, or `None` for all. The error lists what may be named.
fn bucket(word: &str, schema: Option<&Schema>) -> Result<Option<u32>, String> {
    match (word.parse(), schema.map(|schema| schema.bucket_starts)) {
        _ if word == "all" => Ok(None),
        (Ok(start), starts) if starts.is_none_or(|all| all.contains(&start)) => Ok(Some(start)),
        (_, Some(starts)) => Err(starts.iter().map(u32::to_string).collect::<Vec<_>>().join(", ")),
        (_, None) => Err("a whole number".to_owned()),
    }
}

/// Words that no schema checks. They are printed again, so they may hold nothing that a terminal obeys.
fn verbatim(words: &[&str]) -> Result<String, String> {
    match words.iter().find(|word| !word.bytes().all(|byte| byte.is_ascii_graphic())) {
        Some(word) => Err(format!("{word:?} is not printable ASCII")),
        None => Ok(words.join(" ")),
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Untuned => "untuned",
            Self::Builtin => "builtin",
            Self::Knobs(knobs) => knobs,
        })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{MAGIC} {FORMAT_VERSION}\ndevice {}", self.device)?;
        let mut previous = None;
        for ((operation, shape), buckets) in &self.entries {
            if previous.replace(operation) != Some(operation) {
                writeln!(f, "operation {operation}")?;
            }
            writeln!(f, "shape {shape}")?;
            for (start, Record { setting, shader }) in buckets.iter() {
                let start = start.map_or("all".to_owned(), |start| start.to_string());
                write!(f, "bucket {start} {setting}")?;
                if let Some(Fingerprint(shader)) = shader {
                    write!(f, " shader={shader}")?;
                }
                writeln!(f)?;
            }
        }
        writeln!(f, "end")
    }
}
