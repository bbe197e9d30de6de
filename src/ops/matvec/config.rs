//! The matvec kernel's configuration. `wgsl/kernels/matvec.wgsl` explains the terms.

/// Everything that shapes a matvec kernel and its dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatvecConfig {
    /// 1 to multiply quantized weights with `dot4I8Packed`, and 0 to multiply in f32.
    pub integer_dots: u32,
    /// Vectors that a workgroup multiplies. Other workgroups take the rest.
    pub batch: u32,
    /// Elements of each vector that a lane keeps in registers: a power of two up to 64.
    pub run: u32,
    /// Threads in a workgroup: a power of two.
    pub threads: u32,
    /// Threads that share a row: a power of two.
    pub lanes: u32,
    /// Rows that those lanes multiply in one round, between two barriers.
    pub unroll: u32,
    /// Rounds that a workgroup takes.
    pub rounds: u32,
    /// The groups of threads that take turns at fetching a round's weights into workgroup memory: 1 or 2.
    /// With 0, each lane reads its weights straight from the buffer.
    pub fetch_groups: u32,
}
