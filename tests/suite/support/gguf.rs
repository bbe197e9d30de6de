//! Writes GGUF files, valid or not, and reads whole tensors.

use wgquant::cpu;
use wgquant::gguf::Model;

/// The ids of the metadata types that tests name.
pub mod ty {
    pub const U16: u32 = 2;
    pub const U32: u32 = 4;
    pub const I32: u32 = 5;
    pub const F32: u32 = 6;
    pub const STRING: u32 = 8;
    pub const ARRAY: u32 = 9;
}

/// The bytes of a tensor.
pub fn bytes(model: &Model, name: &str) -> Vec<u8> {
    model.read(model.header().tensor(name).unwrap()).unwrap()
}

/// The elements of a tensor, decoded on the CPU.
pub fn floats(model: &Model, name: &str) -> Vec<f32> {
    let format = model.header().tensor(name).unwrap().format().unwrap();
    cpu::dequantize(format, &bytes(model, name)).unwrap()
}

/// A string as GGUF stores it.
pub fn string(text: impl AsRef<[u8]>) -> Vec<u8> {
    [&(text.as_ref().len() as u64).to_le_bytes(), text.as_ref()].concat()
}

/// An array as GGUF stores it.
pub fn array(type_id: u32, count: u64, elements: &[u8]) -> Vec<u8> {
    [&type_id.to_le_bytes()[..], &count.to_le_bytes(), elements].concat()
}

/// Builds a file of version 3. It checks nothing.
#[derive(Clone)]
pub struct Writer {
    alignment: usize,
    entries: Vec<Vec<u8>>,
    tensors: Vec<Vec<u8>>,
    data: Vec<u8>,
}

impl Default for Writer {
    fn default() -> Self {
        Self { alignment: 32, entries: Vec::new(), tensors: Vec::new(), data: Vec::new() }
    }
}

impl Writer {
    /// A file that states its alignment.
    pub fn aligned(alignment: u32) -> Self {
        let writer = Self { alignment: alignment as usize, ..Self::default() };
        writer.entry("general.alignment", ty::U32, alignment.to_le_bytes())
    }

    /// A file with what the format allows and few writers use: an alignment of 24, and a key of
    /// 65,535 bytes.
    pub fn unusual() -> Self {
        Self::aligned(24).entry(&"k".repeat(65_535), ty::U32, [0; 4])
    }

    /// Part `index`, from 0, of a model that has `tensors` tensors in `count` parts.
    pub fn part(index: u16, count: u16, tensors: i32) -> Self {
        Self::default()
            .entry("split.no", ty::U16, index.to_le_bytes())
            .entry("split.count", ty::U16, count.to_le_bytes())
            .entry("split.tensors.count", ty::I32, tensors.to_le_bytes())
    }

    /// Adds a metadata entry, given its value as stored.
    pub fn entry(mut self, key: &str, type_id: u32, value: impl AsRef<[u8]>) -> Self {
        self.entries.push([&string(key)[..], &type_id.to_le_bytes(), value.as_ref()].concat());
        self
    }

    /// Adds a tensor and its data. The first of `dims` is the row length.
    pub fn tensor(mut self, name: &str, type_id: u32, dims: &[u64], data: &[u8]) -> Self {
        let offset = self.data.len().next_multiple_of(self.alignment);
        self.data.resize(offset, 0);
        self.data.extend(data);
        self.listing(name, type_id, dims, offset as u64)
    }

    /// Lists a tensor without writing its data.
    pub fn listing(mut self, name: &str, type_id: u32, dims: &[u64], offset: u64) -> Self {
        let mut bytes = string(name);
        bytes.extend((dims.len() as u32).to_le_bytes());
        bytes.extend(dims.iter().flat_map(|size| size.to_le_bytes()));
        bytes.extend(type_id.to_le_bytes());
        bytes.extend(offset.to_le_bytes());
        self.tensors.push(bytes);
        self
    }

    /// The file, which ends with the last byte of its last tensor.
    pub fn finish(&self) -> Vec<u8> {
        let mut file = b"GGUF\x03\0\0\0".to_vec();
        file.extend((self.tensors.len() as u64).to_le_bytes());
        file.extend((self.entries.len() as u64).to_le_bytes());
        file.extend(self.entries.concat());
        file.extend(self.tensors.concat());
        file.resize(file.len().next_multiple_of(self.alignment), 0);
        file.extend(&self.data);
        file
    }
}
