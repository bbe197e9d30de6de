//! Planning, binding and recording a matrix product.

use std::ops::Range;

use super::pack;
use super::stages::{Config, Stage, stages};
use crate::error::ensure_range;
use crate::gpu::{Dispatch, Kernel, Window, begin_pass};
use crate::ops::product::{Operands, Piece, Product, Tile};
use crate::ops::runs::upload_lattice;
use crate::{Context, MatmulDesc, Region, Result};

/// The most tokens in one dispatch, which bounds the scratch memory.
const MOST_TOKENS: u32 = 1024;

/// The operands of a [`Matmul`](crate::Matmul). `x` and `out` have room for the most tokens.
#[derive(Clone, Debug, Default)]
pub struct MatmulBuffers {
    /// The matrix, as a GGUF file stores it.
    pub weights: Region,
    /// Each token's input, in f32.
    pub x: Region,
    /// An f32 for each row, if the descriptor has a bias.
    pub bias: Region,
    /// Each token's output, in f32.
    pub out: Region,
}

impl MatmulBuffers {
    /// The operands of a product without a bias.
    pub fn new(weights: impl Into<Region>, x: impl Into<Region>, out: impl Into<Region>) -> Self {
        Self { weights: weights.into(), x: x.into(), out: out.into(), ..Self::default() }
    }
}

/// A plan for multiplying a matrix by any number of tokens: checked and compiled.
///
/// Each token's NMSE against [`cpu::matmul`](crate::cpu::matmul) is at most 1e-5, also when a few of
/// its elements are 1000 times the rest, or beyond f16's range.
#[derive(Clone, Debug)]
pub struct Matmul {
    pub(super) context: Context,
    pub(super) product: Product,
    stages: Vec<(Stage, Kernel)>,
    lattice: Option<Window>,
    packing: Option<Packing>,
    /// The most tokens in one dispatch.
    chunk: u32,
}

/// The kernel that packs tokens for the matrix kernel, and where it puts them.
#[derive(Clone, Debug)]
struct Packing {
    kernel: Kernel,
    scratch: Window,
}

/// A [`Matmul`] with its buffers, ready to record.
#[derive(Clone, Debug)]
pub struct BoundMatmul {
    context: Context,
    tokens: u32,
    pieces: Vec<BoundPiece>,
}

#[derive(Clone, Debug)]
struct BoundPiece {
    rows: u32,
    tokens: Range<u32>,
    stages: Vec<BoundStage>,
}

#[derive(Clone, Debug)]
struct BoundStage {
    most_tokens: u32,
    tile: Tile,
    pack: Option<Dispatch>,
    multiply: Dispatch,
}

impl Matmul {
    /// Checks `desc`, and compiles a kernel for each range of token counts that it can have.
    ///
    /// On the matrix tier it also allocates two bytes for each input of up to 1,024 tokens. All that is
    /// bound to the plan shares those.
    pub fn plan(context: &Context, desc: &MatmulDesc) -> Result<Self> {
        let (capabilities, product) = (context.capabilities(), desc.checked()?);
        let stages = stages(capabilities, &product);
        let pitch = |stage: &Stage| match stage.config {
            Config::Matrix(config) => Some(16 * u64::from(pack::pitch(&config, &product))),
            _ => None,
        };
        let token_bytes = stages.iter().filter_map(pitch).max();
        let room = capabilities.binding_bytes().min(capabilities.limits.max_buffer_size);
        let fitting = token_bytes.map_or(u64::MAX, |bytes| (room / bytes).max(1));
        let chunk = fitting.min(desc.tokens.min(MOST_TOKENS).into()) as u32;

        let mut shaders =
            Vec::from_iter(stages.iter().map(|stage| stage.shader(capabilities, &product)));
        shaders.extend(token_bytes.map(|_| pack::shader(capabilities)));
        let mut kernels = context.compile_all(&shaders)?.into_iter();
        let stages = Vec::from_iter(stages.into_iter().zip(kernels.by_ref()));
        let packing = token_bytes.zip(kernels.next()).map(|(bytes, kernel)| {
            let region = context.allocate(bytes * u64::from(chunk), bytes)?;
            Ok(Packing {
                kernel,
                scratch: region.window(capabilities, "the packed tokens", 0..region.len())?,
            })
        });
        let (packing, lattice) = (packing.transpose()?, upload_lattice(context, desc.format)?);
        Ok(Self { context: context.clone(), product, stages, lattice, packing, chunk })
    }

    /// The size of the output, for the most tokens.
    pub fn out_bytes(&self) -> u64 {
        self.product.out_bytes()
    }

    /// Checks `buffers`, and binds them for every token count.
    pub fn bind(&self, buffers: &MatmulBuffers) -> Result<BoundMatmul> {
        let (MatmulBuffers { weights, x, bias, out }, capabilities) =
            (buffers, self.context.capabilities());
        let operands = Operands { weights, x, bias, out, lattice: &self.lattice };
        let tiles = Vec::from_iter(
            self.stages.iter().map(|(stage, _)| stage.tile(capabilities, &self.product)),
        );
        let bind = |piece: Piece| {
            // The stages after the first that takes all of the piece's tokens would never run.
            let used = 1 + self
                .stages
                .partition_point(|(stage, _)| stage.most_tokens < piece.params.vectors);
            let stages = self.stages[..used].iter().zip(&tiles);
            let stages = stages
                .map(|(stage, tile)| self.bind_stage(stage, *tile, &piece))
                .collect::<Result<_>>()?;
            Ok(BoundPiece { rows: piece.rows, tokens: piece.vectors, stages })
        };
        let pieces = self.product.pieces(capabilities, &operands, &tiles, self.chunk)?;
        let pieces = pieces.into_iter().map(bind).collect::<Result<_>>()?;
        Ok(BoundMatmul { context: self.context.clone(), tokens: self.product.vectors, pieces })
    }

    fn bind_stage(
        &self,
        (stage, kernel): &(Stage, Kernel),
        tile: Tile,
        piece: &Piece,
    ) -> Result<BoundStage> {
        let (context, most_tokens) = (&self.context, stage.most_tokens);
        let (Config::Matrix(config), Some(packing)) = (&stage.config, &self.packing) else {
            return Ok(BoundStage {
                most_tokens,
                tile,
                pack: None,
                multiply: piece.bind(context, kernel)?,
            });
        };
        let (pack, packed) =
            pack::bind(context, &packing.kernel, (config, &self.product), piece, &packing.scratch)?;
        Ok(BoundStage {
            most_tokens,
            tile,
            pack: Some(pack),
            multiply: packed.bind(context, kernel)?,
        })
    }
}

impl BoundMatmul {
    /// Records the product for the first `tokens` tokens. The outputs of the others are left alone.
    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>, tokens: u32) -> Result<()> {
        ensure_range("the number of tokens", tokens, 0..=self.tokens.into())?;
        let capabilities = self.context.capabilities();
        let mut packed = None;
        for piece in self.pieces.iter().take_while(|piece| piece.tokens.start < tokens) {
            let count = piece.tokens.end.min(tokens) - piece.tokens.start;
            let stage =
                &piece.stages[piece.stages.partition_point(|stage| stage.most_tokens < count)];
            // Pieces that differ only in their rows follow each other, and share their packed tokens.
            if let Some(pack) = &stage.pack
                && packed.replace(piece.tokens.start) != Some(piece.tokens.start)
            {
                pack.record(pass, [], capabilities.grid(count.into())?);
            }
            let grid = capabilities.grid(stage.tile.workgroups(piece.rows, count))?;
            match stage.most_tokens {
                1 => stage.multiply.record(pass, [], grid),
                _ => stage.multiply.record(pass, [count], grid),
            }
        }
        Ok(())
    }

    /// [`BoundMatmul::record`], in a pass of its own.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder, tokens: u32) -> Result<()> {
        self.record(&mut begin_pass(encoder), tokens)
    }
}
