//! The lengths, positions and page tables on the GPU.
//!
//! Only recorded dispatches change them. `Queue::write_buffer` would show every step of a submit
//! the tables of the last.

use bytemuck::{Pod, Zeroable};
use wgpu::BufferUsages;

use super::KvCacheDesc;
use super::pool::Grant;
use crate::error::ensure_within;
use crate::gpu::{Dispatch, MAX_SCALAR, Shader, Window, wgsl};
use crate::{Capabilities, Context, Region, Result, Tier};

/// The place of a token whose sequence sits a step out.
pub(super) const NOWHERE: u32 = u32::MAX;

/// Mirrors `Shape` in `wgsl/cache/tables.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
struct Shape {
    lengths: u32,
    held: u32,
    taking_part: u32,
    pages: u32,
    sequences: u32,
    pages_per_sequence: u32,
    page_len: u32,
    sequence_rows: u32,
}

#[derive(Debug)]
pub(super) struct Tables {
    shape: Shape,
    buffer: wgpu::Buffer,
    pub positions: wgpu::Buffer,
    advance: Dispatch,
    set: Dispatch,
    fork: Dispatch,
    /// Each sequence's `held` and `taking_part`, as they are once all recorded steps have run.
    recorded: Vec<[u32; 2]>,
    /// Forks since the last step, as parent and child.
    forks: Vec<[u32; 2]>,
}

/// The shaders that advance, set and fork.
pub(super) fn shaders(capabilities: &Capabilities) -> [Shader; 3] {
    let changes: [(_, &[_]); 3] = [
        (wgsl!("cache/advance"), &["tokens"]),
        (wgsl!("cache/set"), &["word", "value"]),
        (wgsl!("cache/fork"), &["parent", "child"]),
    ];
    changes.map(|(change, scalars)| {
        let mut shader = Shader::new("wgquant cache tables", capabilities, Tier::Portable);
        shader.uniform::<Shape>("shape", "Shape");
        for scalar in scalars {
            shader.scalar(scalar);
        }
        shader
            .constant("THREADS", capabilities.threads(64))
            .constant("NOWHERE", NOWHERE)
            .output("tables", "u32", 4)
            .output("positions", "u32", 4)
            .include(wgsl!("cache/tables"))
            .include(change);
        shader
    })
}

impl Tables {
    /// `desc` is valid.
    pub fn new(context: &Context, desc: &KvCacheDesc) -> Result<Self> {
        let capabilities = context.capabilities();
        let (sequences, pages_per_sequence) = (desc.sequences, desc.attention(1).table_len());
        let places = sequences * desc.most_tokens();
        let pages = places + 3 * sequences;
        let needed = 4 * (u64::from(pages) + u64::from(sequences) * u64::from(pages_per_sequence));
        let limit = capabilities.binding_bytes().min(4 * u64::from(MAX_SCALAR));
        ensure_within("the cache's tables, in bytes,", needed, limit)?;
        let shape = Shape {
            lengths: places,
            held: places + sequences,
            taking_part: places + 2 * sequences,
            pages,
            sequences,
            pages_per_sequence,
            page_len: desc.paging.map_or(0, |paging| paging.page_len),
            sequence_rows: desc.kv_heads * desc.slots(),
        };
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        let buffer = context.buffer(needed, usage)?;
        let positions = context.buffer(4 * u64::from(places), usage)?;
        let windows = [&buffer, &positions].map(|buffer| Window::new(buffer, 0, buffer.size()));
        let uniform = bytemuck::bytes_of(&shape);
        let [advance, set, fork] = shaders(capabilities)
            .map(|shader| context.bind(&context.compile(&shader)?, uniform, &windows));
        Ok(Self {
            shape,
            buffer,
            positions,
            advance: advance?,
            set: set?,
            fork: fork?,
            recorded: vec![[0; 2]; sequences as usize],
            forks: Vec::new(),
        })
    }

    pub fn places(&self) -> Window {
        Window::new(&self.buffer, 0, 4 * u64::from(self.shape.lengths))
    }

    pub fn lengths(&self) -> Region {
        let Shape { lengths, held, .. } = self.shape;
        Region::from(&self.buffer).slice(4 * u64::from(lengths)..4 * u64::from(held))
    }

    /// Empty without pages.
    pub fn pages(&self) -> Region {
        Region::from(&self.buffer).slice(4 * u64::from(self.shape.pages)..u64::MAX)
    }

    /// Has the next step begin by copying `parent`'s page table to `child`.
    pub fn fork(&mut self, parent: u32, child: u32) {
        self.forks.push([parent, child]);
    }

    /// Records whatever has changed since the last step, and then the start of one of `tokens`.
    ///
    /// `sequences` gives each one's length before the step, and whether it takes part.
    pub fn record(
        &mut self,
        pass: &mut wgpu::ComputePass<'_>,
        sequences: impl Iterator<Item = (u32, bool)>,
        grants: &[Grant],
        tokens: u32,
    ) {
        let shape = self.shape;
        for fork in self.forks.drain(..) {
            self.fork.record(pass, fork, [1; 3]);
        }
        let mut set = |word, value| self.set.record(pass, [word, value], [1; 3]);
        for grant in grants {
            set(shape.pages + grant.sequence * shape.pages_per_sequence + grant.index, grant.page);
        }
        for ((sequence, (len, takes_part)), recorded) in
            (0..).zip(sequences).zip(&mut self.recorded)
        {
            let takes_part = u32::from(takes_part);
            if recorded[0] != len {
                set(shape.held + sequence, len);
            }
            if recorded[1] != takes_part {
                set(shape.taking_part + sequence, takes_part);
            }
            *recorded = [len + takes_part * tokens, takes_part];
        }
        self.advance.record(pass, [tokens], [1; 3]);
    }
}
