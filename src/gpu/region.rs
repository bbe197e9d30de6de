//! The caller's bytes on the GPU, and the windows through which kernels see them.

use std::ops::Range;

use crate::error::{ensure_bytes, ensure_multiple, ensure_within};
use crate::{Capabilities, Error, Result};

/// An operand's bytes: a buffer, a slice of one, or several of either end to end.
///
/// Slices start at multiples of 32 bytes, as tensors in a GGUF file do. Where there are several,
/// each holds whole rows. A region may be larger than one binding.
///
/// ```
/// # fn example(model: &wgpu::Buffer, low: &wgpu::Buffer, high: &wgpu::Buffer) {
/// use wgquant::Region;
///
/// let tensor = Region::from(model.slice(96..96 + 18 * 1024));
/// let cache = Region::from_iter([low, high]);
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Region {
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub(super) struct Part {
    pub buffer: wgpu::Buffer,
    pub offset: u64,
    pub len: u64,
}

/// One binding's view of a region.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    buffer: wgpu::Buffer,
    offset: u64,
    size: u64,
    /// Bytes from the start of the binding, which the device aligns, to the first byte asked for.
    pub skip: u32,
}

impl Window {
    /// `size` bytes of `buffer` from `offset`, which the device can bind as they are.
    pub fn new(buffer: &wgpu::Buffer, offset: u64, size: u64) -> Self {
        Self { buffer: buffer.clone(), offset, size, skip: 0 }
    }

    pub(super) fn resource(&self) -> wgpu::BindingResource<'_> {
        let size = wgpu::BufferSize::new(self.size);
        wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &self.buffer,
            offset: self.offset,
            size,
        })
    }
}

impl Region {
    /// The size in bytes.
    pub fn len(&self) -> u64 {
        self.parts.iter().map(|part| part.len).sum()
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The buffer slices, in order.
    pub fn slices(&self) -> impl Iterator<Item = wgpu::BufferSlice<'_>> {
        self.parts.iter().map(|part| part.buffer.slice(part.offset..part.offset + part.len))
    }

    /// This region as a storage binding, for a shader of your own.
    ///
    /// Fails unless it lies in one buffer, at an offset and of a size that the device can bind.
    pub fn binding(&self, capabilities: &Capabilities) -> Result<wgpu::BindingResource<'_>> {
        let what = "a region bound whole";
        ensure_within("a binding's size", self.len(), capabilities.binding_bytes())?;
        let [Part { buffer, offset, len }] = &self.parts[..] else {
            let value = format!("in {} slices", self.parts.len());
            return Err(Error::Invalid { what, value, rule: "must be one slice of one buffer" });
        };
        self.check_usage(what, wgpu::BufferUsages::STORAGE)?;
        let alignment = capabilities.limits.min_storage_buffer_offset_alignment;
        ensure_multiple("a binding's offset", *offset, alignment)?;
        let size = wgpu::BufferSize::new(len.next_multiple_of(4));
        Ok(wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset: *offset, size }))
    }

    /// The part of this region that lies in `bytes`.
    pub fn slice(&self, bytes: Range<u64>) -> Self {
        let clip = |(start, part): (u64, &Part)| {
            let (from, to) = (bytes.start.max(start), bytes.end.min(start + part.len));
            (from < to).then(|| Part {
                buffer: part.buffer.clone(),
                offset: part.offset + from - start,
                len: to - from,
            })
        };
        Self { parts: self.placed().filter_map(clip).collect() }
    }

    /// Each part, after its position in the region.
    pub(super) fn placed(&self) -> impl Iterator<Item = (u64, &Part)> {
        self.parts.iter().scan(0, |end, part| {
            *end += part.len;
            Some((*end - part.len, part))
        })
    }

    /// Requires `needed` bytes that a kernel can bind, in slices that start at multiples of `alignment`.
    pub(crate) fn check(&self, what: &'static str, needed: u64, alignment: u32) -> Result<()> {
        ensure_bytes(what, self.len(), needed)?;
        self.check_usage(what, wgpu::BufferUsages::STORAGE)?;
        for part in &self.parts {
            if !part.offset.is_multiple_of(alignment.into()) {
                let value = format!("at buffer offset {}", part.offset);
                return Err(Error::Invalid {
                    what,
                    value,
                    rule: "must start at a multiple of 32 bytes",
                });
            }
        }
        Ok(())
    }

    /// Requires buffers with `usage`, whose last word is whole.
    pub(crate) fn check_usage(&self, what: &'static str, usage: wgpu::BufferUsages) -> Result<()> {
        for part in &self.parts {
            if !part.buffer.usage().contains(usage) {
                return Err(Error::MissingUsage { what, usage });
            }
            if (part.offset + part.len).next_multiple_of(4) > part.buffer.size() {
                ensure_multiple("a buffer's size", part.buffer.size(), 4u32)?;
            }
        }
        Ok(())
    }

    /// Requires that this output shares no buffer with any of `inputs`.
    pub(crate) fn check_apart<'a>(
        &self,
        output: &'static str,
        inputs: impl IntoIterator<Item = (&'static str, &'a Region)>,
    ) -> Result<()> {
        let shared = |part: &Part| self.parts.iter().any(|own| own.buffer == part.buffer);
        match inputs.into_iter().find(|(_, region)| region.parts.iter().any(shared)) {
            Some((input, _)) => Err(Error::Aliased { output, input }),
            None => Ok(()),
        }
    }

    /// How many bytes from `start` one window can hold.
    pub(crate) fn reach(&self, capabilities: &Capabilities, start: u64) -> u64 {
        self.locate(capabilities, start).map_or(0, |(_, reach)| reach)
    }

    /// A window on `bytes`, which is not empty. Its end is rounded up to a whole word.
    pub(crate) fn window(
        &self,
        capabilities: &Capabilities,
        what: &'static str,
        bytes: Range<u64>,
    ) -> Result<Window> {
        let len = bytes.end - bytes.start;
        match self.locate(capabilities, bytes.start) {
            Some((window, reach)) if len <= reach => {
                Ok(Window { size: (u64::from(window.skip) + len).next_multiple_of(4), ..window })
            }
            _ => Err(Error::SplitRow { what, offset: bytes.start }),
        }
    }

    /// A window on the first `words` words, which one binding must hold.
    pub(crate) fn table(
        &self,
        capabilities: &Capabilities,
        what: &'static str,
        words: u64,
    ) -> Result<Window> {
        self.check(what, 4 * words, 4)?;
        self.window(capabilities, what, 0..4 * words)
    }

    /// An empty window at `start`, and how far it can grow.
    fn locate(&self, capabilities: &Capabilities, start: u64) -> Option<(Window, u64)> {
        let (position, part) =
            self.placed().find(|(position, part)| start < position + part.len)?;
        let first = part.offset + start - position;
        let skip =
            first % u64::from(capabilities.limits.min_storage_buffer_offset_alignment.max(16));
        let window = Window { skip: skip as u32, ..Window::new(&part.buffer, first - skip, 0) };
        Some((
            window,
            (position + part.len - start).min(capabilities.binding_bytes().saturating_sub(skip)),
        ))
    }

    fn single(buffer: &wgpu::Buffer, offset: u64, len: u64) -> Self {
        Self {
            parts: Vec::from_iter((len > 0).then(|| Part { buffer: buffer.clone(), offset, len })),
        }
    }
}

impl From<&wgpu::Buffer> for Region {
    fn from(buffer: &wgpu::Buffer) -> Self {
        Self::single(buffer, 0, buffer.size())
    }
}

impl From<wgpu::BufferSlice<'_>> for Region {
    fn from(slice: wgpu::BufferSlice<'_>) -> Self {
        Self::single(slice.buffer(), slice.offset(), slice.size())
    }
}

impl From<&Region> for Region {
    fn from(region: &Region) -> Self {
        region.clone()
    }
}

impl<T: Into<Region>> FromIterator<T> for Region {
    fn from_iter<I: IntoIterator<Item = T>>(regions: I) -> Self {
        Self { parts: regions.into_iter().flat_map(|region| region.into().parts).collect() }
    }
}
