//! The bytes of a header. Every length is checked against the limits and the file before it is
//! trusted, so memory never grows past what was really read.

use std::collections::BTreeMap;
use std::io::Read;

use bytemuck::Pod;

use super::error::{Error, Result, at_most};
use super::{
    Array, MAX_DIMS, MAX_ENTRIES, MAX_HEADER_BYTES, MAX_KEY_BYTES, MAX_NAME_BYTES, MAX_NESTING,
    MAX_TENSORS, Strings, Tensor, Value,
};

/// Reads the metadata and the tensors of a file of `file_len` bytes, whose first `available` bytes
/// `source` can give.
pub(super) fn parse(
    source: impl Read,
    available: u64,
    file_len: u64,
) -> Result<(BTreeMap<String, Value>, Vec<Tensor>)> {
    let mut parser = Parser { source, available, file_len, position: 0, entries: 0 };
    let (tensor_count, entry_count) = parser.preamble()?;
    let mut metadata = BTreeMap::new();
    for _ in 0..entry_count {
        let key = parser.name(MAX_KEY_BYTES, "the length of a metadata key")?;
        if key.is_empty() || metadata.contains_key(&key) {
            return Err(Error::metadata(&key, "is empty or repeated"));
        }
        metadata.insert(key, parser.value()?);
    }
    let mut tensors = (0..tensor_count).map(|_| parser.tensor()).collect::<Result<Vec<_>>>()?;
    place(&mut tensors, parser.position, alignment(&metadata)?, file_len)?;
    Ok((metadata, tensors))
}

fn alignment(metadata: &BTreeMap<String, Value>) -> Result<u64> {
    const KEY: &str = "general.alignment";
    match metadata.get(KEY) {
        None => Ok(32),
        Some(&Value::U32(n)) if n.is_power_of_two() || (n > 0 && n.is_multiple_of(8)) => {
            Ok(n.into())
        }
        Some(Value::U32(n)) => Err(Error::metadata(
            KEY,
            format!("is {n}, neither a positive multiple of 8 nor a power of two"),
        )),
        Some(_) => Err(Error::metadata(KEY, "is not a u32")),
    }
}

/// Moves the tensors' ranges from the data section to the file, in which they must lie apart.
fn place(tensors: &mut [Tensor], header_len: u64, alignment: u64, file_len: u64) -> Result<()> {
    let data_start = header_len.next_multiple_of(alignment);
    let mut in_file_order: Vec<_> = tensors.iter_mut().collect();
    in_file_order.sort_by_key(|tensor| tensor.range.start);
    let mut end = 0;
    for tensor in in_file_order {
        let offset = tensor.range.start;
        if !offset.is_multiple_of(alignment) {
            let problem = format!("is at offset {offset}, off the alignment of {alignment}");
            return Err(Error::tensor(&tensor.name, problem));
        }
        if tensor.range.is_empty() {
            // The padding before an empty tensor at the end need not exist.
            tensor.range = header_len..header_len;
            continue;
        }
        let too_far = || Error::tensor(&tensor.name, "has an offset that is too large for 64 bits");
        let tensor_end = data_start.checked_add(tensor.range.end).ok_or_else(too_far)?;
        tensor.range = data_start + offset..tensor_end;
        if tensor.range.start < end {
            return Err(Error::tensor(&tensor.name, "overlaps another"));
        }
        end = tensor.range.end;
    }
    if end > file_len {
        return Err(Error::Truncated { found: file_len, needed: end });
    }
    Ok(())
}

/// Names the kind of a file that does not start like GGUF.
fn identify(start: &[u8; 24]) -> Error {
    let text = start.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(start);
    let text = text.trim_ascii_start().to_ascii_lowercase();
    if text.starts_with(b"version https://git-") {
        Error::LfsPointer
    } else if text.starts_with(b"<!doctype html") || text.starts_with(b"<html") {
        Error::WebPage
    } else if start[4..9] == *b"\0\0\0\0{" {
        Error::Safetensors
    } else {
        Error::NotGguf([start[0], start[1], start[2], start[3]])
    }
}

struct Parser<R> {
    source: R,
    available: u64,
    file_len: u64,
    position: u64,
    /// Metadata entries and inner arrays announced so far.
    entries: u64,
}

impl<R: Read> Parser<R> {
    /// Requires `len` more bytes of header to be allowed, in the file and available.
    fn expect(&self, len: u64) -> Result<()> {
        let needed = self.position.saturating_add(len);
        at_most(MAX_HEADER_BYTES, "the header's size in bytes", needed)?;
        if needed > self.file_len {
            return Err(Error::Truncated { found: self.file_len, needed });
        }
        if needed > self.available {
            // Doubling keeps the total work of all the attempts linear.
            let wanted = needed.max(2 * self.available).clamp(1 << 20, MAX_HEADER_BYTES);
            return Err(Error::NeedMore { prefix_len: wanted.min(self.file_len) });
        }
        Ok(())
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.expect(bytes.len() as u64)?;
        self.position += bytes.len() as u64;
        Ok(self.source.read_exact(bytes)?)
    }

    /// GGUF is little-endian, like every machine that wgpu runs on.
    fn number<T: Pod>(&mut self) -> Result<T> {
        let mut number = T::zeroed();
        self.fill(bytemuck::bytes_of_mut(&mut number))?;
        Ok(number)
    }

    fn append<T: Pod>(&mut self, count: u64, numbers: &mut Vec<T>) -> Result<()> {
        self.expect(count.saturating_mul(size_of::<T>() as u64))?;
        let start = numbers.len();
        numbers.resize(start + count as usize, T::zeroed());
        self.fill(bytemuck::cast_slice_mut(&mut numbers[start..]))
    }

    fn numbers<T: Pod>(&mut self, count: u64) -> Result<Vec<T>> {
        let mut numbers = Vec::new();
        self.append(count, &mut numbers)?;
        Ok(numbers)
    }

    /// Checks the magic and the version, and gives the counts of tensors and metadata entries.
    fn preamble(&mut self) -> Result<(u64, u64)> {
        let mut start = [0; 24];
        let len = self.file_len.min(24) as usize;
        self.fill(&mut start[..len])?;
        if !b"GGUF".starts_with(&start[..len.min(4)]) {
            return Err(identify(&start));
        }
        self.expect(24 - len as u64)?;
        match bytemuck::pod_read_unaligned::<u32>(&start[4..8]) {
            2 | 3 => {}
            version if (1..=3).contains(&version.swap_bytes()) => return Err(Error::BigEndian),
            version => return Err(Error::Version(version)),
        }
        let [tensors, entries] = bytemuck::pod_read_unaligned::<[u64; 2]>(&start[8..]);
        self.count_entries(entries)?;
        Ok((at_most(MAX_TENSORS, "the number of tensors", tensors)?, entries))
    }

    fn count_entries(&mut self, count: u64) -> Result<()> {
        let total = self.entries.saturating_add(count);
        self.entries = at_most(MAX_ENTRIES, "the number of metadata entries", total)?;
        Ok(())
    }

    fn text(&mut self, len: u64) -> Result<String> {
        let mut bytes = self.numbers::<u8>(len)?;
        let mut checked = 0;
        while let Err(error) = str::from_utf8(&bytes[checked..]) {
            checked += error.valid_up_to();
            bytes[checked] = b'?';
        }
        Ok(String::from_utf8(bytes).expect("every invalid byte was replaced"))
    }

    fn name(&mut self, limit: u64, what: &'static str) -> Result<String> {
        let len = at_most(limit, what, self.number()?)?;
        self.text(len)
    }

    fn value(&mut self) -> Result<Value> {
        Ok(match self.number::<u32>()? {
            0 => Value::U8(self.number()?),
            1 => Value::I8(self.number()?),
            2 => Value::U16(self.number()?),
            3 => Value::I16(self.number()?),
            4 => Value::U32(self.number()?),
            5 => Value::I32(self.number()?),
            6 => Value::F32(self.number()?),
            7 => Value::Bool(self.number::<u8>()? != 0),
            8 => Value::String(self.number().and_then(|len| self.text(len))?),
            9 => Value::Array(self.array(1)?),
            10 => Value::U64(self.number()?),
            11 => Value::I64(self.number()?),
            12 => Value::F64(self.number()?),
            id => return Err(Error::UnknownValueType(id)),
        })
    }

    fn array(&mut self, depth: u64) -> Result<Array> {
        at_most(MAX_NESTING, "the nesting of metadata arrays", depth)?;
        let (type_id, count) = (self.number::<u32>()?, self.number::<u64>()?);
        Ok(match type_id {
            0 => Array::U8(self.numbers(count)?),
            1 => Array::I8(self.numbers(count)?),
            2 => Array::U16(self.numbers(count)?),
            3 => Array::I16(self.numbers(count)?),
            4 => Array::U32(self.numbers(count)?),
            5 => Array::I32(self.numbers(count)?),
            6 => Array::F32(self.numbers(count)?),
            7 => Array::Bool(self.numbers::<u8>(count)?.into_iter().map(|n| n != 0).collect()),
            8 => Array::String(self.strings(count)?),
            9 => {
                self.count_entries(count)?;
                Array::Array((0..count).map(|_| self.array(depth + 1)).collect::<Result<_>>()?)
            }
            10 => Array::U64(self.numbers(count)?),
            11 => Array::I64(self.numbers(count)?),
            12 => Array::F64(self.numbers(count)?),
            id => return Err(Error::UnknownValueType(id)),
        })
    }

    fn strings(&mut self, count: u64) -> Result<Strings> {
        self.expect(count.saturating_mul(8))?;
        let mut strings = Strings::default();
        for _ in 0..count {
            let len = self.number()?;
            self.append(len, &mut strings.bytes)?;
            strings.ends.push(strings.bytes.len() as u32);
        }
        Ok(strings)
    }

    fn tensor(&mut self) -> Result<Tensor> {
        let name = self.name(MAX_NAME_BYTES, "the length of a tensor's name")?;
        let rank = u64::from(self.number::<u32>()?);
        if rank > MAX_DIMS {
            let problem = format!("has {rank} dimensions, over the limit of {MAX_DIMS}");
            return Err(Error::tensor(&name, problem));
        }
        let dims = self.numbers(rank)?;
        Tensor::new(name, self.number()?, dims, self.number()?)
    }
}
