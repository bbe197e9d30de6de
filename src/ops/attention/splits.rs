//! How far a job's keys are split, what merges the splits, and the scratch memory that takes.

use std::sync::PoisonError;

use super::cuts::{self, HEADS, Job, QUERIES, SEQUENCES};
use super::fused_merge;
use super::params::{may_finish, row_groups};
use super::plan::{Attention, Stage};
use super::scratch::{Room, Scratch};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Merger {
    /// The kernel gives the final result, from one split or by merging its own.
    Kernel,
    Dispatch,
}

pub(super) struct Splits {
    /// The most workgroups that share out a group of rows.
    pub most: u32,
    pub merger: Merger,
    pub room: Room,
}

impl Attention {
    pub(super) fn splitting(&self, stage: &Stage, job: &Job) -> Splits {
        let (desc, config, capabilities) =
            (&self.desc, &stage.choice.config, self.context.capabilities());
        let [x, z] = row_groups(desc, config, &job.part);
        let filling = ((u64::from(config.workgroups) / (x * z)) as u32)
            .clamp(1, capabilities.limits.max_compute_workgroups_per_dimension);
        let tiles = desc.visible_keys(desc.keys).div_ceil(config.tile).max(1);
        let single = job.pieces.len() == 1 && may_finish(desc);

        let peers = filling.min(tiles + config.mergers);
        let mailbox_bytes = (x * z).saturating_mul(fused_merge::mailbox_bytes(desc, config, peers));
        if single && config.mergers > 0 && peers > 1 && mailbox_bytes <= self.scratch_bytes() {
            return Splits {
                most: peers,
                merger: Merger::Kernel,
                room: Room { mailbox_bytes, ..Room::LEAST },
            };
        }
        let rows = cuts::rows(&job.part) * job.pieces.len() as u64;
        let most = u64::from(filling.min(tiles)).min(self.scratch_rows() / rows).max(1) as u32;
        if single && most == 1 {
            return Splits { most, merger: Merger::Kernel, room: Room::LEAST };
        }
        Splits {
            most,
            merger: Merger::Dispatch,
            room: Room { rows: rows * u64::from(most), ..Room::LEAST },
        }
    }

    /// The axis along which `job` is too large for a grid, or for the scratch memory.
    pub(super) fn excess(&self, job: &Job) -> Option<usize> {
        let limit =
            self.context.capabilities().limits.max_compute_workgroups_per_dimension.min(0xFFFF);
        let too_long = |side: usize| {
            let groups =
                |stage: &Stage| row_groups(&self.desc, &stage.choice.config, &job.part)[side];
            self.stages.iter().any(|stage| groups(stage) > limit.into())
        };
        let too_many_rows =
            cuts::rows(&job.part).saturating_mul(job.pieces.len() as u64) > self.scratch_rows();
        let causes =
            [(SEQUENCES, too_long(1)), (QUERIES, too_long(0)), (HEADS, too_long(0) || too_long(1))];
        causes
            .into_iter()
            .find(|(axis, cause)| (*cause || too_many_rows) && job.part[*axis].len() > 1)
            .map(|(axis, _)| axis)
    }

    /// The most that one binding of scratch memory holds.
    fn scratch_bytes(&self) -> u64 {
        let capabilities = self.context.capabilities();
        capabilities.binding_bytes().min(capabilities.limits.max_buffer_size)
    }

    fn scratch_rows(&self) -> u64 {
        self.scratch_bytes() / self.layout.out.row_bytes
    }

    /// The plan's scratch memory, grown to hold `room`.
    pub(super) fn scratch(&self, room: Room) -> Result<Scratch> {
        let mut shared = self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let room = shared.as_ref().map_or(room, |scratch| scratch.room.or(room));
        match shared.clone() {
            Some(scratch) if scratch.room == room => Ok(scratch),
            _ => Ok(shared.insert(Scratch::new(&self.context, room, self.desc.dv)?).clone()),
        }
    }
}
