//! Operands placed as awkwardly as the library allows, among bytes that must not change.

use bytemuck::Pod;
use wgquant::{Context, Region};

/// What surrounds an operand, and fills an output beforehand. Every float of these is a NaN.
pub const FILLER: u8 = 0xFF;
/// Bytes before and after each slice: a multiple of 32 and of no higher power of two.
const MARGIN: usize = 96;

/// An operand in as many buffers as the device's limit calls for, each with a margin around it.
pub struct Fenced<'a> {
    context: &'a Context,
    buffers: Vec<Region>,
    /// The operand.
    pub region: Region,
}

impl<'a> Fenced<'a> {
    /// Holds `data`, cut only at multiples of `row_bytes`.
    pub fn new<T: Pod>(context: &'a Context, data: &[T], row_bytes: usize) -> Self {
        let room = context.capabilities().limits.max_buffer_size as usize - 2 * MARGIN - 4;
        let chunks = bytemuck::cast_slice::<T, u8>(data).chunks(room / row_bytes * row_bytes);
        let upload = |chunk: &[u8]| [&[FILLER; MARGIN][..], chunk, &[FILLER; MARGIN]].concat();
        let buffers: Vec<_> = chunks.map(|c| context.upload(&upload(c), 1).unwrap()).collect();
        let inner = |buffer: &Region| buffer.slice(MARGIN as u64..buffer.len() - MARGIN as u64);
        Self { context, region: buffers.iter().map(inner).collect(), buffers }
    }

    /// Holds `len` bytes of filler.
    pub fn blank(context: &'a Context, len: usize, row_bytes: usize) -> Self {
        Self::new(context, &vec![FILLER; len], row_bytes)
    }

    /// The operand's bytes. Panics if a margin has changed.
    pub fn read(&self) -> Vec<u8> {
        let mut contents = Vec::new();
        for buffer in &self.buffers {
            let bytes = self.context.download_blocking::<u8>(buffer).unwrap();
            let (head, rest) = bytes.split_at(MARGIN);
            let (inner, tail) = rest.split_at(rest.len() - MARGIN);
            assert_eq!([head, tail], [[FILLER; MARGIN]; 2], "bytes outside the output changed");
            contents.extend(inner);
        }
        contents
    }
}
