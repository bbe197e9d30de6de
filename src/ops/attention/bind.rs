//! Binding a plan to the caller's buffers.

use super::cuts::{self, Indexing, Job, Part, Placed, SLOTS};
use super::merge::{self, Target};
use super::params::{Params, Strided, head_groups, may_finish, row_groups};
use super::plan::{Attention, Stage};
use super::record::{BoundAttention, BoundJob, BoundStage, Splitting};
use super::scratch::{Room, Scratch};
use super::splits::Merger;
use crate::error::ensure;
use crate::gpu::{Dispatch, Window};
use crate::{Region, Result};

/// The operands of an attention call on the GPU, laid out as its descriptor says.
/// Those that the descriptor does not call for are empty.
///
/// Inputs may share buffers. What is written may share none with an input.
#[derive(Clone, Debug, Default)]
pub struct AttentionBuffers {
    /// The queries.
    pub q: Region,
    /// The keys.
    pub k: Region,
    /// The values, unless they are a view of the keys.
    pub v: Region,
    /// The mask.
    pub mask: Region,
    /// An f32 sink for each head.
    pub sinks: Region,
    /// A `u32` key count for each sequence. One above the recorded count counts as that.
    pub lengths: Region,
    /// The page table.
    pub pages: Region,
    /// Receives the output.
    pub out: Region,
    /// Receives each row's log-sum-exp.
    pub log_sum_exp: Region,
}

impl AttentionBuffers {
    /// The operands of a call without optional features.
    pub fn new(
        q: impl Into<Region>,
        k: impl Into<Region>,
        v: impl Into<Region>,
        out: impl Into<Region>,
    ) -> Self {
        Self { q: q.into(), k: k.into(), v: v.into(), out: out.into(), ..Self::default() }
    }
}

/// How a KV cache stops attention that would read what its step has not stored. `refusal` in
/// `wgsl/lib/attention/work.wgsl` has the rule.
pub(crate) struct Gate {
    /// The cache's tables from their first word, with the lengths after `skip`.
    pub tables: Window,
    /// The word that has the tag of the layer's last append.
    pub word: u32,
}

impl Attention {
    /// Checks `buffers` against the descriptor, and binds them for every key count.
    pub fn bind(&self, buffers: &AttentionBuffers) -> Result<BoundAttention> {
        self.bind_with(&Binder::new(self, buffers)?)
    }

    /// [`Attention::bind`] for a descriptor with lengths, and for [`BoundAttention::record_gated`].
    pub(crate) fn bind_gated(
        &self,
        buffers: &AttentionBuffers,
        gate: &Gate,
    ) -> Result<BoundAttention> {
        let lengths = Some(gate.tables.clone());
        self.bind_with(&Binder { lengths, gate: gate.word, ..Binder::new(self, buffers)? })
    }

    fn bind_with(&self, binder: &Binder<'_>) -> Result<BoundAttention> {
        let capabilities = self.context.capabilities();
        let desc = &self.desc;
        let whole = [0..desc.queries, 0..desc.heads, 0..desc.sequences, 0..self.layout.k.counts[0]];
        let jobs = cuts::jobs(capabilities, &binder.operands(), whole, |job| self.excess(job))?;

        let needs = self
            .stages
            .iter()
            .flat_map(|stage| jobs.iter().map(|job| self.splitting(stage, job).room));
        let scratch = self.scratch(needs.fold(Room::LEAST, Room::or))?;

        let stages = self.stages.iter().map(|stage| {
            let jobs =
                jobs.iter().map(|job| binder.job(stage, job, &scratch)).collect::<Result<_>>()?;
            Ok(BoundStage { from_keys: stage.from_keys, config: stage.choice.config, jobs })
        });
        Ok(BoundAttention { desc: desc.clone(), stages: stages.collect::<Result<_>>()? })
    }
}

/// Checked buffers, from which dispatches are made.
struct Binder<'a> {
    plan: &'a Attention,
    q: Placed<'a>,
    k: Placed<'a>,
    v: Placed<'a>,
    mask: Option<Placed<'a>>,
    out: Placed<'a>,
    lse: Option<Placed<'a>>,
    sinks: Option<Window>,
    lengths: Option<Window>,
    pages: Option<Window>,
    gate: u32,
}

impl<'a> Binder<'a> {
    fn new(plan: &'a Attention, buffers: &'a AttentionBuffers) -> Result<Self> {
        let Attention { context, desc, layout, .. } = plan;
        let unwanted = |what, region: &Region| {
            ensure(region.is_empty(), what, "given", "the descriptor does not call for it")
        };
        let place = |operand: &'a crate::problem::Operand, region: &'a Region, indexing| {
            region.check(operand.name, operand.bytes(), operand.alignment())?;
            Ok(Placed { operand, region, indexing })
        };
        let optional = |what, operand: Option<_>, region| match operand {
            Some(operand) => place(operand, region, Indexing::Rows).map(Some),
            None => unwanted(what, region).map(|()| None),
        };
        let table = |what, region: &Region, words: u64| match words {
            0 => unwanted(what, region).map(|()| None),
            _ => region.table(context.capabilities(), what, words).map(Some),
        };
        let cache = Indexing::Cache { group: desc.group() };
        let v = if desc.v_format.is_some() {
            &buffers.v
        } else {
            unwanted("V", &buffers.v).map(|()| &buffers.k)?
        };

        let AttentionBuffers { q, k, mask, sinks, lengths, pages, out, log_sum_exp, .. } = buffers;
        let inputs = [
            ("Q", q),
            ("K", k),
            ("V", v),
            ("the mask", mask),
            ("sinks", sinks),
            ("lengths", lengths),
            ("the page table", pages),
        ];
        out.check_apart("the output", inputs)?;
        log_sum_exp
            .check_apart("the log-sum-exp", inputs.into_iter().chain([("the output", out)]))?;
        let sequences = u64::from(desc.sequences);
        Ok(Self {
            plan,
            q: place(&layout.q, q, Indexing::Rows)?,
            k: place(&layout.k, k, cache)?,
            v: place(&layout.v, v, cache)?,
            mask: optional("the mask", layout.mask.as_ref(), mask)?,
            out: place(&layout.out, out, Indexing::Rows)?,
            lse: optional("the log-sum-exp", desc.log_sum_exp.then_some(&layout.lse), log_sum_exp)?,
            sinks: table("sinks", sinks, u64::from(desc.sinks) * u64::from(desc.heads))?,
            lengths: table("lengths", lengths, u64::from(desc.lengths) * sequences)?,
            pages: table("the page table", pages, desc.table_entries())?,
            gate: 0,
        })
    }

    fn operands(&self) -> Vec<Placed<'a>> {
        [self.k, self.v, self.q, self.out].into_iter().chain(self.mask).chain(self.lse).collect()
    }

    fn job(&self, stage: &Stage, job: &Job, scratch: &Scratch) -> Result<BoundJob> {
        let plan = self.plan;
        let splits = plan.splitting(stage, job);
        let piece = |slots: &std::ops::Range<u32>| {
            let mut part = job.part.clone();
            part[SLOTS] = slots.clone();
            part
        };
        let (out, out_layout) = self.locate(&self.out, &job.part, 16)?;
        let lse = self.lse.map(|lse| self.locate(&lse, &job.part, 4)).transpose()?;

        let whole = may_finish(&plan.desc).then(|| {
            let part = piece(&job.pieces[0]);
            let (lse_window, lse_layout) =
                lse.clone().unwrap_or((scratch.lse.clone(), Strided::default()));
            let params = Params {
                out: out_layout,
                lse: lse_layout,
                finishes: 1,
                write_lse: lse.is_some().into(),
                ..Params::new(&plan.desc, &part)
            };
            self.dispatch(stage, &part, params, [&out, &lse_window, &scratch.mailbox])
        });
        let splitting = (splits.merger == Merger::Dispatch).then(|| {
            let pieces = (0..).zip(&job.pieces).map(|(index, slots)| {
                let part = piece(slots);
                let params = Params {
                    out: Strided::packed(&part, plan.desc.dv / 4),
                    lse: Strided::packed(&part, 1),
                    piece: index,
                    partial_rows: cuts::rows(&part) as u32,
                    write_lse: 1,
                    ..Params::new(&plan.desc, &part)
                };
                self.dispatch(stage, &part, params, [&scratch.out, &scratch.lse, &scratch.mailbox])
            });
            let target = Target {
                out: &out,
                lse: lse.as_ref().map(|(window, _)| window),
                sinks: self.sinks.as_ref(),
            };
            let partials = splits.most * job.pieces.len() as u32;
            let merge =
                merge::of_splits(&plan.context, &plan.desc, &job.part, partials, scratch, target)?;
            Ok::<_, crate::Error>(Splitting { pieces: pieces.collect::<Result<_>>()?, merge })
        });

        Ok(BoundJob {
            row_groups: row_groups(&plan.desc, &stage.choice.config, &job.part)
                .map(|count| count as u32),
            most_splits: splits.most,
            piece_starts: job.pieces.iter().map(|slots| slots.start).collect(),
            whole: whole.transpose()?,
            splitting: splitting.transpose()?,
        })
    }

    fn locate(&self, placed: &Placed<'_>, part: &Part, unit: u64) -> Result<(Window, Strided)> {
        let window = placed.window(self.plan.context.capabilities(), part)?;
        let layout = Strided::new(placed, part, &window, unit)?;
        Ok((window, layout))
    }

    /// Binds the kernel to the inputs of `part`, and to the outputs that `params` already describes.
    fn dispatch(
        &self,
        stage: &Stage,
        part: &Part,
        params: Params,
        [out, lse, mailbox]: [&Window; 3],
    ) -> Result<Dispatch> {
        let [q, k, v] = [self.q, self.k, self.v].map(|placed| self.locate(&placed, part, 1));
        let (q, k, v) = (q?, k?, v?);
        let mask = self.mask.map(|mask| self.locate(&mask, part, 1)).transpose()?;
        let base = |table: &Option<Window>| table.as_ref().map_or(0, |window| window.skip / 4);
        let params = Params {
            head_groups: head_groups(&self.plan.desc, &stage.choice.config, part),
            q: q.1,
            k_layout: k.1,
            v_layout: v.1,
            mask: mask.as_ref().map(|(_, layout)| *layout).unwrap_or_default(),
            sinks_base: base(&self.sinks),
            lengths_base: base(&self.lengths),
            pages_base: base(&self.pages),
            gate: self.gate,
            ..params
        };
        self.plan
            .context
            .bind(&stage.kernel)
            .params(&params)
            .storage("q_data", &q.0)
            .storage("k_data", &k.0)
            .storage("v_data", &v.0)
            .storage("out", out)
            .storage("lse", lse)
            .storage("mask_data", mask.as_ref().map(|(window, _)| window))
            .storage("sinks", &self.sinks)
            .storage("lengths", &self.lengths)
            .storage("pages", &self.pages)
            .storage("mailbox", mailbox)
            .finish()
    }
}
