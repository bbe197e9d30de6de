//! What can fail about a format. It lies above `format` and `error`, since errors name formats.

use std::str::FromStr;

use crate::{Error, Format, Result};

impl Format {
    /// The bytes that `elements` take. Fails unless they fill whole blocks.
    pub fn bytes_for(self, elements: u64) -> Result<u64> {
        self.ensure_whole_blocks("an element count of", elements)?;
        let (len, bytes) = (u64::from(self.block_len()), u64::from(self.block_bytes()));
        (elements / len).checked_mul(bytes).ok_or_else(|| Error::OutOfRange {
            what: "the element count",
            value: elements,
            min: 0,
            max: u64::MAX / bytes * len,
        })
    }

    pub(crate) fn ensure_whole_blocks(self, what: &'static str, len: impl Into<u64>) -> Result<()> {
        let len = len.into();
        if !len.is_multiple_of(self.block_len().into()) {
            return Err(Error::PartialBlock { what, len, format: self });
        }
        Ok(())
    }

    /// Requires a format that a KV cache can be in.
    pub(crate) fn ensure_cache(self, operation: &'static str) -> Result<()> {
        if !Self::CACHE.contains(&self) {
            let choices = names(Self::CACHE);
            return Err(Error::UnsupportedFormat { operation, format: self, choices });
        }
        Ok(())
    }
}

fn names(formats: &[Format]) -> String {
    formats.iter().map(|format| format.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|format| format.name().eq_ignore_ascii_case(name.trim()));
        found.copied().ok_or_else(|| Error::UnknownName {
            what: "format",
            name: name.to_owned(),
            choices: names(Self::ALL),
        })
    }
}
