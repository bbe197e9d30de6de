//! How a product is shared out among threads, and the shader that results.

use super::{MatvecDesc, Piece};
use crate::gpu::decoder::{Lookup, staged_bytes};
use crate::gpu::{Shader, wgsl};
use crate::ops::runs::Run;
use crate::{Capabilities, Format, Tier};

/// The constants of `wgsl/matvec/main.wgsl`, which explains them.
#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct Geometry {
    pub run: Run,
    /// Bytes to which the vectors are rounded, or 0 to multiply in f32.
    planes: u32,
    /// Vectors that a workgroup multiplies.
    pub vectors: u32,
    threads: u32,
    lanes: u32,
    depth: u32,
    unroll: u32,
}

impl Geometry {
    pub fn new(capabilities: &Capabilities, desc: &MatvecDesc) -> Self {
        let integers = desc.format.is_quantized() && has_integer_dots(capabilities);
        let planes = if integers { 3 } else { 0 };
        let vectors = desc.vectors.div_ceil(desc.vectors.div_ceil(4));
        let element_bytes = if planes > 0 { planes } else { 4 };
        let run = run(desc, 256 / (element_bytes * vectors));

        let threads = capabilities.threads(128);
        let lanes = lanes(desc.columns / run.len(), threads);
        let memory = capabilities.limits.max_compute_workgroup_storage_size.min(24 << 10);
        let room = memory.saturating_sub(staged_bytes(desc.format)) / (4 * threads * vectors);
        let share = u64::from(desc.rows) * u64::from(lanes)
            / u64::from(if capabilities.software { 256u32 } else { 50_000 });
        let depth = 1 << (share.min(room.min(16).into()).max(1)).ilog2();
        // A software driver gains nothing from unrolling, and takes far longer to compile it.
        let unroll =
            if capabilities.software { 1 } else { (128 / run.len()).clamp(1, 8).min(depth) };
        Self { run, planes, vectors, threads, lanes, depth, unroll }
    }

    /// Rows that a workgroup multiplies.
    pub fn tile_rows(&self) -> u32 {
        self.threads / self.lanes * self.depth
    }

    pub fn rounds(&self) -> u32 {
        self.depth / self.unroll
    }

    /// The bytes that the kernel loads from a vector at once.
    pub fn x_alignment(&self) -> u32 {
        4 * self.run.len().min(4)
    }

    pub fn shader(&self, capabilities: &Capabilities, desc: &MatvecDesc) -> Shader {
        let format = desc.format;
        let mut shader = Shader::new("wgquant matvec", capabilities, Tier::Portable);
        shader
            .constant("THREADS", self.threads)
            .constant("LANES", self.lanes)
            .constant("DEPTH", self.depth)
            .constant("UNROLL", self.unroll)
            .constant("VECTORS", self.vectors)
            .constant("BATCHED", self.vectors < desc.vectors)
            .constant("ACCUMULATE", desc.accumulate)
            .constant("COLUMNS", desc.columns)
            .constant("ROW_RUNS", desc.columns / self.run.len())
            .constant("ROW_BYTES", desc.columns / format.block_len() * format.block_bytes())
            .uniform::<Piece>("piece", "Piece");
        self.run.add_to(&mut shader, Lookup::Staged);
        if self.run.quads == 0 {
            shader.input("x", "f32", 4).include(wgsl!("matvec/singles"));
        } else {
            shader.input("x", "vec4<f32>", 16).include(wgsl!("matvec/segments"));
            match self.planes {
                0 => shader.include(wgsl!("matvec/floats")),
                planes => shader.constant("PLANES", planes).include(wgsl!("matvec/planes")),
            };
        }
        shader
            .output("output", "f32", 4)
            .include(wgsl!("common/grid"))
            .include(wgsl!("matvec/main"));
        shader
    }
}

/// Whether `dot4I8Packed` can be counted on to be one instruction. Apple GPUs have none, and a
/// browser does not say what its GPU has.
fn has_integer_dots(capabilities: &Capabilities) -> bool {
    matches!(capabilities.backend, wgpu::Backend::Vulkan | wgpu::Backend::Dx12)
        && capabilities.tier >= Tier::Subgroups
        && capabilities.apple.family == 0
}

/// The run of at most `longest` elements that uses the most of each word it loads.
fn run(desc: &MatvecDesc, longest: u32) -> Run {
    let format = desc.format;
    let columns = 1 << desc.columns.trailing_zeros();
    if !format.is_quantized() {
        return Run { format, groups: 1, quads: (16 / format.block_bytes()).min(columns) / 4 };
    }
    // How many groups have their codes in the same bytes.
    let interleaved = match format {
        Format::Q2_K | Format::Q3_K | Format::Q6_K | Format::TQ2_0 => 4,
        Format::Q4_K | Format::Q5_K => 2,
        _ => 1,
    };
    let len = 1 << longest.min(64).min(columns).ilog2();
    let groups = (len / 32).max(interleaved.min(len / 8)).max(1);
    Run { format, groups, quads: len / 4 / groups }
}

/// The widest team, of up to `threads`, that leaves few lanes idle in a row of `runs`.
fn lanes(runs: u32, threads: u32) -> u32 {
    let mut lanes = runs.next_power_of_two().min(threads);
    while lanes > 16 && runs.next_multiple_of(lanes) - runs > runs / 6 {
        lanes /= 2;
    }
    lanes
}
