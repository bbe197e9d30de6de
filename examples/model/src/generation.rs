//! Generating tokens. Each step is recorded while the one before it runs.

use std::collections::VecDeque;

use anyhow::{Context as _, Result, ensure};
use futures_channel::oneshot;
use wgquant::wgpu;

use crate::sampler::{NO_TOKEN, NOT_FINITE};
use crate::{Llama, Sampling};

/// The step that is waited for, and one that keeps the GPU busy meanwhile.
const UNDER_WAY: usize = 2;

/// The tokens that follow a prompt. Drop it to stop.
pub struct Generation<'a> {
    model: &'a mut Llama,
    /// Steps that are still to be submitted.
    remaining: usize,
    under_way: VecDeque<Pending>,
    /// The tokens of the prompt that the cache did not hold already.
    pub(crate) new_tokens: usize,
}

/// A submitted step, and the buffer that its token is copied to.
struct Pending {
    token: wgpu::Buffer,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: oneshot::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Llama {
    /// Continues `prompt` by up to `limit` tokens, or until the context is full.
    ///
    /// Whatever the prompt shares with the start of the last text is not computed again.
    pub async fn generate(
        &mut self,
        prompt: &[u32],
        sampling: Sampling,
        limit: usize,
    ) -> Result<Generation<'_>> {
        self.check(prompt)?;
        let (&last, known) = prompt.split_last().context("the prompt is empty")?;
        self.sampler.set(&self.context, sampling)?;
        let new_tokens = self.fill(known).await? + 1;
        self.context.write(&self.buffers.tokens, &[last])?;
        self.text.push(last);
        let remaining = limit.min(self.capacity() - known.len());
        Ok(Generation { model: self, remaining, under_way: VecDeque::new(), new_tokens })
    }
}

impl Generation<'_> {
    /// The next token, or `None` at the limit.
    pub async fn next(&mut self) -> Result<Option<u32>> {
        while self.remaining > 0 && self.under_way.len() < UNDER_WAY {
            self.submit()?;
        }
        let Some(Pending { token, submission, mapped }) = self.under_way.pop_front() else {
            return Ok(None);
        };
        // A browser cannot block, and runs the callback itself.
        if !cfg!(target_family = "wasm") {
            let wait = wgpu::PollType::Wait { submission_index: submission, timeout: None };
            self.model.context.device().poll(wait)?;
        }
        mapped.await?.context("the GPU did not finish a step")?;
        let token: u32 = bytemuck::pod_read_unaligned(&token.get_mapped_range(..)?);
        ensure!(token != NO_TOKEN, NOT_FINITE);
        self.model.text.push(token);
        Ok(Some(token))
    }

    fn submit(&mut self) -> Result<()> {
        let context = self.model.context.clone();
        let token = context.device().create_buffer(&wgpu::BufferDescriptor {
            label: Some("token"),
            size: 4,
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let mut encoder = context.device().create_command_encoder(&Default::default());
        self.model.record_next(&mut encoder)?;
        for chosen in self.model.buffers.tokens.slices() {
            encoder.copy_buffer_to_buffer(chosen.buffer(), chosen.offset(), &token, 0, 4);
        }
        let submission = context.queue().submit([encoder.finish()]);
        let (sender, mapped) = oneshot::channel();
        token.map_async(wgpu::MapMode::Read, .., |result| drop(sender.send(result)));
        self.under_way.push_back(Pending { token, submission, mapped });
        self.remaining -= 1;
        Ok(())
    }
}
