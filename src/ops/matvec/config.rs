//! The configuration of either kernel. `wgsl/kernels/matvec.wgsl` and `matvec_int8.wgsl` explain the terms.

/// Everything that shapes a matvec kernel and its dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatvecConfig {
    /// 0 for the kernel that multiplies in f32, and 1 for the one that multiplies quantized weights
    /// with `dot4I8Packed`.
    pub integer_dots: u32,
    /// Vectors that a workgroup multiplies. Other workgroups take the rest.
    pub batch: u32,
    /// Elements of a row that a lane decodes in one step: a power of two up to 64.
    pub run: u32,
    /// Threads in a workgroup: a power of two.
    pub threads: u32,
    /// Threads that share a row, as a team: a power of two.
    pub lanes: u32,
    /// Rows that a team multiplies at once.
    pub unroll: u32,
    /// How many times a team does that. It is 1 without integer dots.
    pub rounds: u32,
    /// The groups of threads that take turns at fetching a round's weights: 1 or 2. It is 1 without
    /// integer dots.
    pub fetch_groups: u32,
}
