//! Turning what wgpu reports into errors.

use std::pin::pin;
use std::task::{Poll, Waker};

use crate::{Error, Result};

/// A buffer that holds `contents`, a whole number of words. wgpu's own helper panics on a lost device.
pub(super) fn filled_buffer(
    device: &wgpu::Device,
    contents: &[u8],
    usage: wgpu::BufferUsages,
) -> Result<wgpu::Buffer> {
    let buffer = device.create_buffer(&wgpu::BufferDescriptor {
        label: Some("wgquant constants"),
        size: contents.len() as u64,
        usage,
        mapped_at_creation: true,
    });
    let lost = |_| Error::DeviceLost("the device is lost".to_owned());
    buffer.get_mapped_range_mut(..).map_err(lost)?.copy_from_slice(contents);
    buffer.unmap();
    Ok(buffer)
}

/// Runs `work`, turning what wgpu reports meanwhile into an error.
pub(super) fn catch<T>(device: &wgpu::Device, work: impl FnOnce() -> T) -> Result<T> {
    use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
    if cfg!(target_family = "wasm") {
        // A browser answers a scope only later. Its errors go to the device's own handler, and
        // the receipt of `Context::run` shows that work was dropped.
        return Ok(work());
    }
    let scopes = [Validation, Internal, OutOfMemory].map(|filter| device.push_error_scope(filter));
    let value = work();
    let mut first = None;
    for scope in scopes.into_iter().rev() {
        if let Poll::Ready(error) =
            pin!(scope.pop()).poll(&mut std::task::Context::from_waker(Waker::noop()))
        {
            first = first.or(error);
        }
    }
    match first {
        None => Ok(value),
        Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::OutOfMemory),
        Some(error) => Err(Error::Driver(error.to_string())),
    }
}

pub(crate) fn lost(cause: impl std::fmt::Display) -> Error {
    Error::DeviceLost(cause.to_string())
}
