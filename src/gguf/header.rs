//! A model's metadata and its list of tensors.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufReader, Read, Seek, SeekFrom};

use super::error::{Error, Result, at_most};
use super::{MAX_TENSORS, Tensor, Value, parse};

/// The metadata and tensors of a file, or of all the parts of a split model.
///
/// Every tensor is known to lie within its file.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    metadata: BTreeMap<String, Value>,
    tensors: Vec<Tensor>,
    by_name: HashMap<String, usize>,
}

impl Header {
    /// Reads the header at the start of `source`.
    pub fn read(mut source: impl Read + Seek) -> Result<Self> {
        let file_len = source.seek(SeekFrom::End(0))?;
        source.rewind()?;
        Self::from_source(BufReader::new(source), file_len, file_len)
    }

    /// Parses the header from the first bytes of a file of `file_len` bytes.
    ///
    /// If they are too few, [`Error::NeedMore`] says how many to try next.
    ///
    /// ```
    /// use wgquant::gguf::{Error, Header};
    ///
    /// let file = std::fs::read("tests/data/quantize-golden.gguf")?;
    /// let mut prefix: &[u8] = &[];
    /// let header = loop {
    ///     match Header::parse(prefix, file.len() as u64) {
    ///         Err(Error::NeedMore { prefix_len }) => prefix = &file[..prefix_len as usize],
    ///         result => break result?,
    ///     }
    /// };
    /// assert_eq!(header.tensors().len(), 9);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn parse(prefix: &[u8], file_len: u64) -> Result<Self> {
        Self::from_source(prefix, prefix.len() as u64, file_len)
    }

    fn from_source(source: impl Read, available: u64, file_len: u64) -> Result<Self> {
        let (metadata, tensors) = parse::parse(source, available, file_len)?;
        let mut header = Self { metadata, tensors: Vec::new(), by_name: HashMap::new() };
        header.add(tensors, 0)?;
        Ok(header)
    }

    fn add(&mut self, tensors: Vec<Tensor>, part: usize) -> Result<()> {
        at_most(MAX_TENSORS, "the number of tensors", (self.tensors.len() + tensors.len()) as u64)?;
        for tensor in tensors {
            if self.by_name.insert(tensor.name.clone(), self.tensors.len()).is_some() {
                return Err(Error::tensor(&tensor.name, "is repeated"));
            }
            self.tensors.push(Tensor { part, ..tensor });
        }
        Ok(())
    }

    /// The number of files that the model is split into: 1 unless it is split.
    pub fn part_count(&self) -> Result<u16> {
        // Merging a split model leaves a count of 0.
        Ok(self.optional("split.count", Value::as_int)?.unwrap_or(1).max(1))
    }

    /// Joins the headers of all a model's parts, given in order. The metadata is the first part's.
    pub fn join(parts: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let mut parts = parts.into_iter();
        let mut whole = parts.next().ok_or_else(|| Error::Split("there are none".into()))??;
        let count = whole.part_count()?;
        whole.ensure_part(0, count)?;
        let mut found = 1;
        for part in parts {
            let part = part?;
            part.ensure_part(found, count)?;
            whole.add(part.tensors, found)?;
            found += 1;
        }
        if found != usize::from(count) {
            return Err(Error::Split(format!("there are {found} parts, not {count}")));
        }
        if count > 1 {
            let total: usize = whole.require("split.tensors.count", Value::as_int)?;
            let held = whole.tensors.len();
            if held != total {
                return Err(Error::Split(format!("they hold {held} tensors, not {total}")));
            }
        }
        Ok(whole)
    }

    fn ensure_part(&self, index: usize, count: u16) -> Result<()> {
        let own_index = self.optional("split.no", Value::as_int::<u16>)?.map_or(0, usize::from);
        let own_count = self.part_count()?;
        if (own_index, own_count) != (index, count) {
            let (number, own) = (index + 1, own_index + 1);
            let problem = format!("part {number} of {count} says that it is {own} of {own_count}");
            return Err(Error::Split(problem));
        }
        Ok(())
    }

    /// All the metadata, by key.
    pub fn metadata(&self) -> &BTreeMap<String, Value> {
        &self.metadata
    }

    /// The value of `key`, read by one of [`Value`]'s `as_` methods, or `None` if it is absent.
    pub fn optional<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let wrong = || Error::metadata(key, "has a value of the wrong type, or out of range");
        self.metadata.get(key).map(|value| read(value).ok_or_else(wrong)).transpose()
    }

    /// Like [`optional`](Self::optional), but an absent key is an error.
    pub fn require<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<T> {
        self.optional(key, read)?.ok_or_else(|| Error::metadata(key, "is missing"))
    }

    /// The tensors, in the order that they are listed.
    pub fn tensors(&self) -> &[Tensor] {
        &self.tensors
    }

    /// The tensor of this name, or [`Error::NoTensor`].
    pub fn tensor(&self, name: &str) -> Result<&Tensor> {
        let index = self.by_name.get(name).ok_or_else(|| Error::NoTensor(name.to_owned()))?;
        Ok(&self.tensors[*index])
    }
}
