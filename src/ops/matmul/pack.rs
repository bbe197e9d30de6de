//! Packing tokens as f16 for the matrix kernel: `wgsl/kernels/matmul_pack.wgsl`.

use super::matrix::MatrixConfig;
use crate::gpu::{Dispatch, Kernel, Window};
use crate::ops::product::{Piece, Product};
use crate::ops::runs::Run;
use crate::shader::{Shader, WorkgroupMemory, wgsl_struct};
use crate::{Capabilities, Context, Result, Tier};

wgsl_struct! {
    struct Params {
        /// The most vectors. A folded grid may have a few workgroups more than that.
        pub vectors: u32,
        pub x_skip: u32,
        pub x_stride: u32,
        /// The quads in a vector.
        pub quads: u32,
        /// The lines that it is packed into, and those from one packed vector to the next.
        pub lines: u32,
        pub pitch: u32,
        /// The order in which the product stages its weights.
        pub lanes: u32,
        pub parts: u32,
        pub part_quads: u32,
        pub run_groups: u32,
        pub run_quads: u32,
        pub quantized: u32,
    }
}

pub(super) fn shader(capabilities: &Capabilities) -> Shader {
    let mut shader = Shader::new("kernels/matmul_pack.wgsl", capabilities, Tier::Matrices);
    shader
        .params::<Params>(&[])
        .unclamped(capabilities)
        .workgroup_memory(WorkgroupMemory::default().small(&["peak"]))
        .constant("THREADS", capabilities.threads(if capabilities.software { 32 } else { 512 }));
    shader
}

fn lines(config: &MatrixConfig, product: &Product) -> u32 {
    config.steps(product) * config.parts * config.part_lines()
}

/// The lines from one packed vector to the next. There is room for its gain, and each starts a cache line.
pub(super) fn pitch(config: &MatrixConfig, product: &Product) -> u32 {
    (lines(config, product) + 1).next_multiple_of(8)
}

/// The dispatch that packs the vectors of `piece` into `scratch`, and the piece that reads them there.
pub(super) fn bind(
    context: &Context,
    kernel: &Kernel,
    (config, product): (&MatrixConfig, &Product),
    piece: &Piece,
    scratch: &Window,
) -> Result<(Dispatch, Piece)> {
    let run = Run::new(product.format, config.run);
    let params = Params {
        vectors: piece.params.vectors,
        x_skip: piece.params.x_skip,
        x_stride: piece.params.x_stride,
        quads: product.columns / 4,
        lines: lines(config, product),
        pitch: pitch(config, product),
        lanes: config.lanes,
        parts: config.parts,
        part_quads: config.run / 4 / config.parts,
        run_groups: run.groups,
        run_quads: run.quads,
        quantized: product.format.is_quantized().into(),
    };
    let binder = context.bind(kernel).params(&params).storage("x", &piece.x);
    let mut packed = piece.clone();
    (packed.x, packed.params.x_stride) = (scratch.clone(), params.pitch);
    Ok((binder.storage("packed", scratch).finish()?, packed))
}
