//! Attention and its merge in one call: slices in, vectors out.

use bytemuck::Pod;

use super::{Attention, AttentionBuffers, Merge, MergeBuffers, MergeDesc, Partial, PlanOptions};
use crate::error::ensure_range;
use crate::problem::Operand;
use crate::{AttentionData, AttentionDesc, AttentionOutput, Context, Region, Result};

impl Attention {
    /// Copies `data` to the GPU, and allocates the outputs.
    pub fn upload(&self, data: &AttentionData<'_>) -> Result<AttentionBuffers> {
        let Self { context, desc, layout, .. } = self;
        data.check(desc, layout)?;
        let lse_bytes = if desc.log_sum_exp { layout.lse.bytes() } else { 0 };
        Ok(AttentionBuffers {
            q: self.upload_rows(data.q, &layout.q)?,
            k: self.upload_rows(data.k, &layout.k)?,
            v: self.upload_rows(data.v, &layout.v)?,
            mask: layout
                .mask
                .map(|mask| self.upload_rows(data.mask, &mask))
                .transpose()?
                .unwrap_or_default(),
            sinks: context.upload(data.sinks, 4)?,
            lengths: context.upload(data.lengths, 4)?,
            pages: context.upload(data.pages, 4)?,
            out: context.allocate(layout.out.bytes(), layout.out.row_bytes)?,
            log_sum_exp: context.allocate(lse_bytes, 4)?,
        })
    }

    /// If `data` takes several buffers, they are cut between the largest units that fit one.
    fn upload_rows<T: Pod>(&self, data: &[T], operand: &Operand) -> Result<Region> {
        let limit = self.context.capabilities().limits.max_buffer_size;
        self.context.upload(data, operand.largest_unit(limit))
    }

    /// Uploads `data`, attends over all of the descriptor's keys, and reads the results back.
    pub async fn run(&self, data: &AttentionData<'_>) -> Result<AttentionOutput> {
        let buffers = self.upload(data)?;
        let bound = self.bind(&buffers)?;
        self.context.run(|pass| bound.record(pass, self.desc.keys)).await?;
        self.context
            .download_partial(&Partial { values: buffers.out, log_sum_exp: buffers.log_sum_exp })
            .await
    }

    /// [`Attention::run`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn run_blocking(&self, data: &AttentionData<'_>) -> Result<AttentionOutput> {
        pollster::block_on(self.run(data))
    }
}

impl Context {
    /// Plans and runs one attention call. The GPU's counterpart of [`cpu::attention`](crate::cpu::attention).
    pub async fn attention(
        &self,
        desc: &AttentionDesc,
        data: &AttentionData<'_>,
    ) -> Result<AttentionOutput> {
        let options = PlanOptions { min_keys: desc.keys, ..PlanOptions::default() };
        Attention::plan_with(self, desc, &options)?.run(data).await
    }

    /// [`Context::attention`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn attention_blocking(
        &self,
        desc: &AttentionDesc,
        data: &AttentionData<'_>,
    ) -> Result<AttentionOutput> {
        pollster::block_on(self.attention(desc, data))
    }

    /// Plans and runs one merge. The GPU's counterpart of [`cpu::merge`](crate::cpu::merge).
    pub async fn merge(
        &self,
        first: &AttentionOutput,
        second: &AttentionOutput,
        sinks: &[f32],
    ) -> Result<AttentionOutput> {
        let dv = first.check_merge(second, sinks)? as u64;
        let rows = first.log_sum_exp.len() as u64;
        ensure_range(
            "the number of rows, and of elements in one,",
            rows.max(dv),
            1..=u32::MAX.into(),
        )?;
        let desc = MergeDesc {
            rows: rows as u32,
            dv: dv as u32,
            sink_heads: (!sinks.is_empty()).then_some(sinks.len() as u32),
        };
        let plan = Merge::plan(self, &desc)?;
        let upload = |part: &AttentionOutput| -> Result<_> {
            Ok(Partial {
                values: self.upload(&part.values, 4 * dv)?,
                log_sum_exp: self.upload(&part.log_sum_exp, 4)?,
            })
        };
        let out = Partial {
            values: self.allocate(4 * rows * dv, 4 * dv)?,
            log_sum_exp: self.allocate(4 * rows, 4)?,
        };
        let buffers = MergeBuffers {
            inputs: [upload(first)?, upload(second)?],
            sinks: self.upload(sinks, 4)?,
            out,
        };
        let bound = plan.bind(&buffers)?;
        self.run(|pass| {
            bound.record(pass);
            Ok(())
        })
        .await?;
        self.download_partial(&buffers.out).await
    }

    /// [`Context::merge`], for code that is not async.
    #[cfg(not(target_family = "wasm"))]
    pub fn merge_blocking(
        &self,
        first: &AttentionOutput,
        second: &AttentionOutput,
        sinks: &[f32],
    ) -> Result<AttentionOutput> {
        pollster::block_on(self.merge(first, second, sinks))
    }

    async fn download_partial(&self, partial: &Partial) -> Result<AttentionOutput> {
        let values = self.download(&partial.values).await?;
        Ok(AttentionOutput { values, log_sum_exp: self.download(&partial.log_sum_exp).await? })
    }
}
