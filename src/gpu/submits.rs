//! Hearing that a pass is submitted, as that happens.
//!
//! wgpu reports finished work from whichever poll finds it. Polls may nest or race, so the order of
//! those reports proves nothing. But a request to map a buffer on submit fails within `Queue::submit`
//! if the buffer is mapped already, and that failure goes to the request's callback alone.
//!
//! wgpu 31 does that, though its documentation speaks of a panic. Every test of the cache depends on it,
//! so a version that differs cannot go unnoticed.

use super::Context;
use crate::Result;

/// A buffer that stays mapped.
#[derive(Debug)]
pub(crate) struct Submits(wgpu::Buffer);

impl Submits {
    pub fn new(context: &Context) -> Result<Self> {
        let descriptor = wgpu::BufferDescriptor {
            label: Some("wgquant submits"),
            size: 4,
            usage: wgpu::BufferUsages::MAP_WRITE,
            mapped_at_creation: true,
        };
        context.create(|| Self(context.device().create_buffer(&descriptor)))
    }

    /// Has the submit of `pass` call `callback` before it returns, after those of all that comes
    /// earlier in it, and even if wgpu refuses it. An encoder that is dropped drops `callback`.
    pub fn notify(&self, pass: &wgpu::ComputePass<'_>, callback: impl FnOnce() + Send + 'static) {
        pass.map_buffer_on_submit(&self.0, wgpu::MapMode::Write, .., |_| callback());
    }
}
