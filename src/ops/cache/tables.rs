//! The lengths, positions and page tables on the GPU.
//!
//! Only recorded dispatches change them. `Queue::write_buffer` would show every step of a submit
//! the tables of the last.

use std::ops::Range;

use wgpu::BufferUsages;

use super::KvCacheDesc;
use crate::error::ensure_within;
use crate::gpu::{Dispatch, Window};
use crate::ops::attention::Gate;
use crate::shader::{MAX_RECORDED, Shader, wgsl_struct};
use crate::{Capabilities, Context, Region, Result, Tier};

const THREADS: u32 = 64;
/// The most rounds of one dispatch's loops: over sequences or tokens, and over the step before.
/// Some versions of lavapipe silently leave a shader's loops after 65,535 rounds in all.
const ROUNDS: u32 = 1 << 10;
const STAMP_ROUNDS: u32 = 1 << 15;

/// The words before the layers' tags, which `wgsl/lib/cache/header.wgsl` names.
const LAYERS: u32 = 8;
pub(super) const MAX_LAYERS: u32 = 1024;
/// The words before the places.
const HEADER_WORDS: u32 = LAYERS + MAX_LAYERS;

/// The words that each sequence has, which `wgsl/lib/cache/tables.wgsl` explains.
const FIELDS: [&str; 4] = ["LENGTH", "NEXT", "CLAIM", "WITNESS"];

/// [`FIELDS`], as the host names them.
#[derive(Clone, Copy)]
enum Field {
    Length,
    Next,
    Claim,
    Witness,
}

wgsl_struct! {
    /// The parameters of every kernel that changes the tables.
    struct Shape {
        /// Where the tables after the places start. The sequences' fields:
        fields: u32,
        /// For each page, or for each sequence if there are none, the last whole step that stored tokens in it:
        stamps: u32,
        /// The page tables:
        pages: u32,
        sequences: u32,
        pages_per_sequence: u32,
        /// 0 without pages.
        page_len: u32,
        /// What a dispatch of `cache_advance` takes: tokens of the step before, sequences and new tokens.
        stamp_range: [u32; 2],
        sequence_range: [u32; 2],
        token_range: [u32; 2],
        /// Whether that dispatch is the step's first.
        begins: u32,
        /// The step's tokens in each sequence.
        tokens: u32,
        /// Rows from one sequence to the next, without pages.
        sequence_rows: u32,
    }
}

/// A change that a step makes to the tables before it advances.
#[derive(Debug)]
pub(super) enum Edit {
    /// Every sequence sits the step out, unless it joins.
    Clear,
    /// The sequence takes part, whatever became of the step before.
    Join {
        sequence: u32,
        len: u32,
        needs: Option<Need>,
    },
    /// The sequence goes on from the step before, with fewer tokens.
    Shorten {
        sequence: u32,
        len: u32,
    },
    Leave {
        sequence: u32,
    },
    /// Copies a page table from the entry `first` on.
    CopyPages {
        from: u32,
        to: u32,
        first: u32,
    },
    SetPage {
        sequence: u32,
        index: u32,
        page: u32,
    },
}

/// The step that a sequence's last token rests on: it is `age` steps back, and wrote to `page`.
#[derive(Debug)]
pub(super) struct Need {
    pub age: u64,
    pub page: Option<u32>,
}

#[derive(Debug)]
pub(super) struct Tables {
    shape: Shape,
    buffer: wgpu::Buffer,
    pub positions: wgpu::Buffer,
    open: Dispatch,
    set: Dispatch,
    fork: Dispatch,
    fork_grid: [u32; 3],
    /// For each step size: one dispatch, unless that would loop for too long.
    advances: Vec<Vec<Dispatch>>,
}

/// A step's number as a recording can carry it.
pub(super) fn tag(serial: u64) -> u32 {
    serial as u32 & MAX_RECORDED
}

/// Gives `shader` the layout of the start of the tables.
pub(super) fn add_header(shader: &mut Shader) -> &mut Shader {
    shader.constant("LAYERS", LAYERS).constant("PLACES", HEADER_WORDS)
}

/// The shaders that open, set, fork and advance.
pub(super) fn shaders(capabilities: &Capabilities) -> [Shader; 4] {
    let changes = [
        ("kernels/cache_open.wgsl", ["tag", "clears"]),
        ("kernels/cache_set.wgsl", ["word", "value"]),
        ("kernels/cache_fork.wgsl", ["source", "destination"]),
        ("kernels/cache_advance.wgsl", ["tag", "layers"]),
    ];
    changes.map(|(root, recorded)| {
        let mut shader = Shader::new(root, capabilities, Tier::Portable);
        for (index, field) in (0u32..).zip(FIELDS) {
            shader.constant(field, index);
        }
        add_header(&mut shader)
            .constant("MAX_TAG", MAX_RECORDED)
            .constant("THREADS", capabilities.threads(THREADS))
            .params::<Shape>(&recorded);
        shader
    })
}

impl Shape {
    /// The dispatches that advance by `tokens` after a step of up to `before`, with `threads` each.
    fn advances(self, tokens: u32, before: u32, threads: u32) -> Vec<Self> {
        let counts = [before, 1, tokens].map(|each| each * self.sequences);
        let most = [STAMP_ROUNDS, ROUNDS, ROUNDS].map(|rounds| rounds * threads);
        let first = Self { tokens, begins: 1, ..self };
        if counts.iter().zip(most).all(|(count, most)| *count <= most) {
            return vec![first.taking(counts.map(|count| [0, count]))];
        }
        let mut shapes = vec![first];
        for (index, (count, most)) in counts.into_iter().zip(most).enumerate() {
            shapes.extend((0..count).step_by(most as usize).map(|start| {
                let mut ranges = [[0; 2]; 3];
                ranges[index] = [start, count.min(start + most)];
                Self { tokens, ..self }.taking(ranges)
            }));
        }
        shapes
    }

    fn taking(self, [stamp_range, sequence_range, token_range]: [[u32; 2]; 3]) -> Self {
        Self { stamp_range, sequence_range, token_range, ..self }
    }

    fn word(&self, field: Field, sequence: u32) -> u32 {
        self.fields + field as u32 * self.sequences + sequence
    }
}

impl Tables {
    /// `desc` is valid.
    pub fn new(context: &Context, desc: &KvCacheDesc) -> Result<Self> {
        let capabilities = context.capabilities();
        let (sequences, pages_per_sequence) = (desc.sequences, desc.attention(1).table_len());
        let places = sequences * desc.most_tokens();
        let entries = u64::from(sequences) * u64::from(pages_per_sequence);
        let fields = HEADER_WORDS + places;
        let stamps = fields + FIELDS.len() as u32 * sequences;
        let pages = stamps + desc.paging.map_or(sequences, |paging| paging.pages);
        let needed = 4 * (u64::from(pages) + entries);
        let limit = capabilities.binding_bytes().min(4 * u64::from(MAX_RECORDED));
        ensure_within("the cache's tables, in bytes,", needed, limit)?;
        let shape = Shape {
            fields,
            stamps,
            pages,
            sequences,
            pages_per_sequence,
            page_len: desc.paging.map_or(0, |paging| paging.page_len),
            sequence_rows: desc.kv_heads * desc.slots(),
            ..Shape::default()
        };
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        let buffer = context.buffer(needed, usage)?;
        let positions = context.buffer(4 * u64::from(places), usage)?;
        let [tables, new_positions] =
            [&buffer, &positions].map(|buffer| Window::new(buffer, 0, buffer.size()));
        let [open, set, fork, advance] =
            shaders(capabilities).map(|shader| context.compile(&shader));
        let bind = |kernel, shape: Shape| {
            context
                .bind(kernel)
                .params(&shape)
                .storage("tables", &tables)
                .storage("positions", &new_positions)
                .finish()
        };
        let (open, set, fork, advance) = (open?, set?, fork?, advance?);
        let threads = capabilities.threads(THREADS);
        let advances = desc.step_sizes.iter().map(|tokens| {
            let parts = shape.advances(*tokens, desc.most_tokens(), threads);
            parts.into_iter().map(|part| bind(&advance, part)).collect()
        });
        Ok(Self {
            shape,
            open: bind(&open, shape)?,
            set: bind(&set, shape)?,
            fork: bind(&fork, shape)?,
            fork_grid: capabilities.grid(pages_per_sequence.div_ceil(threads).max(1).into())?,
            advances: advances.collect::<Result<_>>()?,
            buffer,
            positions,
        })
    }

    /// The header, and each new token's place.
    pub fn places(&self) -> Window {
        Window::new(&self.buffer, 0, 4 * u64::from(self.shape.fields))
    }

    /// The gate of the layer with this `number`.
    pub fn gate(&self, number: u32) -> Gate {
        let first = self.shape.word(Field::Length, 0);
        let mut tables = Window::new(&self.buffer, 0, 4 * u64::from(first + self.shape.sequences));
        tables.skip = 4 * first;
        Gate { tables, word: LAYERS + number }
    }

    pub fn lengths(&self) -> Region {
        let first = self.shape.word(Field::Length, 0);
        self.words(first..first + self.shape.sequences)
    }

    /// Empty without pages.
    pub fn pages(&self) -> Region {
        let Shape { pages, sequences, pages_per_sequence, .. } = self.shape;
        self.words(pages..pages + sequences * pages_per_sequence)
    }

    fn words(&self, range: Range<u32>) -> Region {
        Region::from(&self.buffer).slice(4 * u64::from(range.start)..4 * u64::from(range.end))
    }

    /// Records `edits`, and then the start of a step of the descriptor's `size`th size, which is
    /// to append to `layers` layers.
    pub fn record(
        &self,
        pass: &mut wgpu::ComputePass<'_>,
        serial: u64,
        edits: &[Edit],
        size: usize,
        layers: u32,
    ) {
        if !edits.is_empty() {
            let clears = edits.iter().any(|edit| matches!(edit, Edit::Clear));
            self.open.record(pass, [tag(serial), clears.into()], [1; 3]);
        }
        edits.iter().for_each(|edit| self.edit(pass, edit));
        for advance in &self.advances[size] {
            advance.record(pass, [tag(serial), layers], [1; 3]);
        }
    }

    fn edit(&self, pass: &mut wgpu::ComputePass<'_>, edit: &Edit) {
        let shape = &self.shape;
        let mut set = |word, value| self.set.record(pass, [word, value], [1; 3]);
        match *edit {
            Edit::Clear => {}
            Edit::Join { sequence, len, ref needs } => {
                let needs = needs.as_ref().filter(|need| need.age < MAX_RECORDED.into());
                set(shape.word(Field::Next, sequence), len);
                set(
                    shape.word(Field::Claim, sequence),
                    1 + needs.map_or(0, |need| need.age as u32),
                );
                if let Some(page) = needs.and_then(|need| need.page) {
                    set(shape.word(Field::Witness, sequence), page);
                }
            }
            Edit::Shorten { sequence, len } => set(shape.word(Field::Next, sequence), len),
            Edit::Leave { sequence } => set(shape.word(Field::Length, sequence), 0),
            Edit::CopyPages { from, to, first } => {
                let entries =
                    [from, to].map(|sequence| sequence * shape.pages_per_sequence + first);
                self.fork.record(pass, entries, self.fork_grid);
            }
            Edit::SetPage { sequence, index, page } => {
                set(shape.pages + sequence * shape.pages_per_sequence + index, page);
            }
        }
    }
}
