//! Recorded numbers, such as the key count, on a device without immediates.
//!
//! `Queue::write_buffer` would give every recording in a submit the last value written, and
//! browsers have no immediates. Without them a number travels as three dynamic offsets, one per 9-bit digit,
//! into an immutable table whose entry `i` holds `i`.

use wgpu::BufferUsages;

use super::errors::filled_buffer;
use crate::Result;
use crate::shader::DIGIT_BASE as BASE;

/// Bytes between entries: the largest uniform offset alignment that WebGPU allows.
const STRIDE: u32 = 256;

pub(super) fn table(device: &wgpu::Device) -> Result<wgpu::Buffer> {
    let mut contents = vec![0; (BASE * STRIDE) as usize];
    for (value, entry) in (0u32..).zip(contents.chunks_mut(STRIDE as usize)) {
        entry[..4].copy_from_slice(&value.to_le_bytes());
    }
    filled_buffer(device, &contents, BufferUsages::UNIFORM | BufferUsages::COPY_SRC)
}

/// The table offsets of the digits of `value`, lowest first.
pub(super) fn offsets(value: u32) -> [u32; 3] {
    [value, value / BASE, value / BASE / BASE].map(|rest| rest % BASE * STRIDE)
}
