//! Allocating, uploading, running and reading back: what the one-call helpers are made of.

use bytemuck::Pod;
use wgpu::BufferUsages;

use super::errors::{filled_buffer, lost};
use super::{Context, Region, Window, begin_pass, digits};
use crate::error::{ensure_bytes, ensure_multiple, ensure_range, zeros};
use crate::shader::{DIGIT_BASE, Shader};
use crate::{Capabilities, Error, Result, Tier};

/// The most bytes in one staging buffer.
const PIECE: u64 = 32 << 20;
/// The most buffers in one allocation: a terabyte at WebGPU's default limits.
const MAX_BUFFERS: u64 = 4096;

impl Context {
    /// `bytes` of zeros on the GPU, which kernels can use and copies can read and write.
    ///
    /// What one buffer cannot hold is spread over several, cut at multiples of `row_bytes`.
    pub fn allocate(&self, bytes: u64, row_bytes: u64) -> Result<Region> {
        let limit = self.capabilities().limits.max_buffer_size / 4 * 4;
        let step = if bytes <= limit {
            limit
        } else {
            // Cuts fall on 32-byte boundaries, so that every buffer is aligned as the whole is.
            let cut =
                row_bytes.max(1).saturating_mul(32 >> row_bytes.max(1).trailing_zeros().min(5));
            ensure_range("the size of the rows between two cuts", cut, 1..=limit)?;
            limit / cut * cut
        };
        ensure_range("the size of an allocation", bytes, 0..=step.saturating_mul(MAX_BUFFERS))?;
        let buffer = |start: u64| {
            let len = step.min(bytes - start);
            let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
            Ok(Region::from(self.buffer(len.next_multiple_of(4), usage)?.slice(..len)))
        };
        (0..bytes.div_ceil(step)).map(|index| buffer(index * step)).collect()
    }

    /// A copy of `data` on the GPU, made by [`Context::write`]. `row_bytes` is as for
    /// [`Context::allocate`].
    pub fn upload<T: Pod>(&self, data: &[T], row_bytes: u64) -> Result<Region> {
        let region = self.allocate(size_of_val(data) as u64, row_bytes)?;
        self.write(&region, data)?;
        Ok(region)
    }

    /// Copies `data` to the start of `region`, ahead of the next submit. It waits for no other work.
    ///
    /// The data is staged until the device has copied it, so behind other work a write takes as much
    /// memory again. To bound that, write in slices with [`Context::finish`] between them. After
    /// [`Error::OutOfMemory`], a part of the data may have been written.
    ///
    /// Copies move whole words: data that ends inside one is followed by up to three zero bytes.
    pub fn write<T: Pod>(&self, region: &Region, data: &[T]) -> Result<()> {
        let data: &[u8] = bytemuck::cast_slice(data);
        ensure_bytes("the region written to", region.len(), data.len() as u64)?;
        region.check_usage("the region written to", BufferUsages::COPY_DST)?;
        let region = region.slice(0..data.len() as u64);
        region.placed().try_for_each(|(_, part)| {
            ensure_multiple("the offset written to", part.offset, 4u32)
        })?;
        // The queue loses the device if it cannot stage a write, and keeps what it has staged until
        // the next submit. So a large write stages and submits its own pieces, from the first that
        // would not block behind other work. A browser stages in its own way.
        let large = data.len() as u64 >= PIECE && !cfg!(target_family = "wasm");
        let mut submits = false;
        for (start, part) in region.placed() {
            let bytes = &data[start as usize..][..part.len as usize];
            for (index, piece) in (0..).zip(bytes.chunks(PIECE as usize)) {
                let (buffer, offset) = (&part.buffer, part.offset + index * PIECE);
                submits = submits || (large && !self.submit_would_block()?);
                let (words, rest) = piece.split_at(if submits { piece.len() / 4 * 4 } else { 0 });
                if !words.is_empty() {
                    self.submit_write(buffer, offset, words)?;
                }
                self.create(|| self.queue_write(buffer, offset + words.len() as u64, rest))?;
            }
        }
        Ok(())
    }

    fn submit_write(&self, buffer: &wgpu::Buffer, offset: u64, words: &[u8]) -> Result<()> {
        let usage = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
        let staging = self.catch(|| filled_buffer(self.device(), words, usage))??;
        self.submit(|encoder| {
            encoder.copy_buffer_to_buffer(&staging, 0, buffer, offset, staging.size());
            Ok(())
        })
    }

    fn queue_write(&self, buffer: &wgpu::Buffer, offset: u64, bytes: &[u8]) {
        let (words, tail) = bytes.split_at(bytes.len() / 4 * 4);
        self.queue().write_buffer(buffer, offset, words);
        if !tail.is_empty() {
            let mut word = [0; 4];
            word[..tail.len()].copy_from_slice(tail);
            self.queue().write_buffer(buffer, offset + words.len() as u64, &word);
        }
    }

    /// The contents of `region`, once all submitted work is done.
    ///
    /// Leave the region unchanged until the future completes: any of its polls may submit a copy.
    pub async fn download<T: Pod>(&self, region: &Region) -> Result<Vec<T>> {
        ensure_multiple("the size of the region read", region.len(), size_of::<T>() as u64)?;
        let mut values = zeros("the region read", region.len() / size_of::<T>().max(1) as u64)?;
        let mut rest: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        self.read(region, |piece| {
            let (head, tail) = std::mem::take(&mut rest).split_at_mut(piece.len());
            head.copy_from_slice(piece);
            rest = tail;
        })
        .await?;
        Ok(values)
    }

    /// [`Context::download`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn download_blocking<T: Pod>(&self, region: &Region) -> Result<Vec<T>> {
        pollster::block_on(self.download(region))
    }

    /// Hands the contents of `region` to `take`, piece by piece, straight from the staging buffer.
    ///
    /// As for [`Context::download`], leave the region unchanged until the future completes.
    pub async fn read(&self, region: &Region, mut take: impl FnMut(&[u8])) -> Result<()> {
        region.check_usage("the region read", BufferUsages::COPY_SRC)?;
        let piece = PIECE.min(self.capabilities().limits.max_buffer_size / 16 * 8);
        // The copy is followed by a marker, since Metal reports failed work as done.
        let marker = region.len().min(piece).next_multiple_of(8) + 8;
        let staging = self.buffer(marker + 4, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        let pieces = region.placed().flat_map(|(_, part)| {
            let starts = (0..part.len).step_by(piece as usize);
            starts
                .map(move |start| (&part.buffer, part.offset + start, piece.min(part.len - start)))
        });
        let pieces: Vec<_> = pieces.collect();
        for (serial, (buffer, offset, len)) in (1..DIGIT_BASE).cycle().zip(pieces) {
            let skip = offset % 4;
            self.ready_to_submit().await?;
            self.submit(|encoder| {
                encoder.copy_buffer_to_buffer(
                    buffer,
                    offset - skip,
                    &staging,
                    0,
                    (skip + len).next_multiple_of(4),
                );
                encoder.copy_buffer_to_buffer(
                    &self.shared.integers,
                    digits::offsets(serial)[0].into(),
                    &staging,
                    marker,
                    4,
                );
                Ok(())
            })?;
            let view = self.map(&staging).await?;
            if view[marker as usize..] != serial.to_le_bytes() {
                return Err(Error::DeviceLost("a copy was dropped".to_owned()));
            }
            take(&view[skip as usize..][..len as usize]);
            drop(view);
            staging.unmap();
        }
        Ok(())
    }

    /// Records a pass with `record`, submits it, and completes when it has run.
    ///
    /// The pass ends by signing a receipt, so work that the driver drops in silence is an error.
    /// Work that the caller submits while the future is pending may run before the pass or after it.
    pub async fn run(
        &self,
        record: impl FnOnce(&mut wgpu::ComputePass<'_>) -> Result<()>,
    ) -> Result<()> {
        self.ready_to_submit().await?;
        let kernel = self.compile(&receipt_shader(self.capabilities()))?;
        let receipt = self.buffer(4, BufferUsages::STORAGE | BufferUsages::COPY_SRC)?;
        let sign = self.bind(&kernel).storage("receipt", &Window::new(&receipt, 0, 4)).finish()?;
        self.submit(|encoder| {
            let mut pass = begin_pass(encoder);
            record(&mut pass)?;
            sign.record(&mut pass, [], [1; 3]);
            Ok(())
        })?;
        if self.download::<u32>(&Region::from(&receipt)).await? != [1] {
            return Err(Error::DeviceLost("a compute pass was dropped".to_owned()));
        }
        Ok(())
    }

    /// Submits pending writes, and completes when they and all other submitted work are done.
    ///
    /// That frees the staging copies of [`Context::write`], so call this between the slices of a
    /// large upload.
    pub async fn finish(&self) -> Result<()> {
        self.ready_to_submit().await?;
        self.catch(|| self.queue().submit([]))?;
        let (sender, receiver) = futures_channel::oneshot::channel();
        self.queue().on_submitted_work_done(move || _ = sender.send(()));
        self.callback(receiver).await?;
        // A lost device reports all its work as done.
        self.create(|| ())
    }

    /// [`Context::run`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn run_blocking(
        &self,
        record: impl FnOnce(&mut wgpu::ComputePass<'_>) -> Result<()>,
    ) -> Result<()> {
        pollster::block_on(self.run(record))
    }

    pub(crate) fn buffer(&self, size: u64, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor {
            label: Some("wgquant"),
            size,
            usage,
            mapped_at_creation: false,
        };
        self.create(|| self.device().create_buffer(&descriptor))
    }

    pub(crate) fn submit(
        &self,
        encode: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<()>,
    ) -> Result<()> {
        self.catch(|| {
            let mut encoder = self.device().create_command_encoder(&Default::default());
            encode(&mut encoder)?;
            self.queue().submit([encoder.finish()]);
            Ok(())
        })?
    }

    /// Blocks until submitted work is done. A browser cannot block, and drives callbacks itself.
    pub(crate) fn wait(&self) -> Result<()> {
        if !cfg!(target_family = "wasm") {
            self.device().poll(wgpu::PollType::wait_indefinitely()).map_err(lost)?;
        }
        Ok(())
    }

    async fn map(&self, buffer: &wgpu::Buffer) -> Result<wgpu::BufferView> {
        let (sender, receiver) = futures_channel::oneshot::channel();
        self.catch(|| {
            buffer.map_async(wgpu::MapMode::Read, .., |result| drop(sender.send(result)))
        })?;
        self.callback(receiver).await?.map_err(lost)?;
        buffer.get_mapped_range(..).map_err(lost)
    }
}

/// What signs the receipt of [`Context::run`].
pub(crate) fn receipt_shader(capabilities: &Capabilities) -> Shader {
    Shader::new("kernels/receipt.wgsl", capabilities, Tier::Portable)
}
