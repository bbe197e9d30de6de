//! Large inputs for benchmarks: how many there are, how large they may be, and making them quickly.

use wgpu::BufferUsages;

use crate::error::{ensure, ensure_multiple, ensure_range};
use crate::{Context, Format, Region, Result, sample};

/// Elements that [`sampled`] generates before it repeats itself.
const PERIOD: u64 = 1 << 20;
/// The most bytes that a workload takes on the host, for its inputs and its reference.
const HOST_BYTES: u64 = 2_000_000_000;

/// Whether the GPU has memory of its own.
pub(super) fn is_discrete(context: &Context) -> bool {
    context.adapter_info().device_type == wgpu::DeviceType::DiscreteGpu
}

/// The most bytes that a workload takes on the device.
///
/// wgpu does not tell how much memory there is. A discrete GPU reports when it has run out, but
/// where memory is the host's, the system may grant too much and then end the process.
pub(super) fn device_bytes(context: &Context) -> u64 {
    match (is_discrete(context), context.capabilities().software) {
        (true, _) => 64_000_000_000,
        (false, false) => 8_000_000_000,
        (false, true) => HOST_BYTES,
    }
}

/// Refuses a workload that would take too many bytes on the `device` or on the `host`.
pub(super) fn ensure_room(context: &Context, device: u64, host: u64) -> Result<()> {
    let needs = [
        ("the size of the operands", device, device_bytes(context)),
        ("the size of the CPU reference's data", host, HOST_BYTES),
    ];
    needs.into_iter().try_for_each(|(what, needed, limit)| {
        let [needed_gb, limit_gb] = [needed, limit].map(|bytes| bytes as f64 / 1e9);
        let value = format!("{needed_gb:.1} GB, of {limit_gb} GB allowed");
        ensure(needed <= limit, what, value, "a workload must fit in memory: use smaller sizes")
    })
}

/// How many distinct inputs of `bytes` a chain must rotate over, so that no GPU cache holds them.
///
/// That is 400 MB in 2 to 256 inputs. A software adapter gets one, as its speed means little.
pub fn rotation(context: &Context, bytes: u64) -> u32 {
    if context.capabilities().software {
        return 1;
    }
    400_000_000u64.div_ceil(bytes.max(1)).clamp(2, 256) as u32
}

/// `rows` rows of `columns` random elements of `format`, on the GPU.
///
/// The bytes that come with it are those of [`sample::blocks`], which the region holds over and
/// over. They are a whole number of rows, so a result can be checked on the CPU against them.
pub fn sampled(
    context: &Context,
    format: Format,
    seed: u64,
    rows: u32,
    columns: u32,
) -> Result<(Region, Vec<u8>)> {
    ensure_range("the row length", columns, 1..=1 << 28)?;
    let row_bytes = format.bytes_for(columns.into())?;
    // Four rows fill whole words, whatever the format.
    let period = PERIOD.div_ceil(columns.into()).min(rows.into()).max(1).next_multiple_of(4);
    let pattern = sample::blocks(format, seed, period * u64::from(columns))?;
    let region = context.allocate(row_bytes * u64::from(rows), row_bytes)?;
    repeat(context, &region, &pattern)?;
    Ok((region, pattern))
}

/// Fills `region` with `pattern` over and over, by one upload and copies on the GPU.
///
/// The pattern is a whole number of words. As with [`Context::write`], a region that ends inside a
/// word has all of that word written.
pub(super) fn repeat(context: &Context, region: &Region, pattern: &[u8]) -> Result<()> {
    let period = pattern.len() as u64;
    ensure_range("the size of the pattern", period, 4..=u64::MAX)?;
    ensure_multiple("the size of the pattern", period, 4u32)?;
    region.check_usage("the region filled", BufferUsages::COPY_DST)?;
    let source = context.upload(pattern, 4)?;
    context.submit(|encoder| {
        for start in (0..region.len()).step_by(pattern.len()) {
            let mut done = 0;
            for to in region.slice(start..start + period).slices() {
                ensure_multiple("the offset filled from", to.offset() | done, 4u32)?;
                let mut offset = to.offset();
                for from in source.slice(done..done + to.size().next_multiple_of(4)).slices() {
                    let (buffer, size) = (from.buffer(), from.size());
                    encoder.copy_buffer_to_buffer(buffer, from.offset(), to.buffer(), offset, size);
                    offset += size;
                }
                done += to.size();
            }
        }
        Ok(())
    })?;
    context.wait()
}
