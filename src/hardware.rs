//! What a GPU is made of, as far as the default rules ask. No graphics API reports all of it.

/// Who designed a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Vendor {
    /// Apple.
    Apple,
    /// NVIDIA.
    Nvidia,
    /// AMD.
    Amd,
    /// Intel.
    Intel,
    /// Qualcomm, whose GPUs are named Adreno.
    Qualcomm,
    /// Any other, a software driver, or one that a browser does not name.
    Unknown,
}

/// A GPU's cores, and what each of them holds.
///
/// A core is what runs a whole workgroup: a GPU core to Apple, a multiprocessor to NVIDIA, and a
/// compute unit to AMD. These numbers decide how work is shared out, and never whether it is right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Hardware {
    /// Who designed it.
    pub vendor: Vendor,
    /// How many cores it has.
    pub cores: u32,
    /// The 32-bit registers that a core's threads share.
    pub core_registers: u32,
    /// The most registers that one thread can have.
    pub thread_registers: u32,
    /// The bytes of workgroup memory that a core's workgroups share.
    pub core_memory: u32,
    /// Whether `dot4I8Packed` is one instruction.
    pub native_dot4: bool,
}

impl Hardware {
    /// A recent GPU of `vendor` with that many `cores`.
    pub fn typical(vendor: Vendor, cores: u32) -> Self {
        let (core_registers, thread_registers, core_memory, native_dot4) = match vendor {
            // NVIDIA's Vulkan driver leaves the rest of a multiprocessor's memory to its cache.
            Vendor::Nvidia => (64 << 10, 255, 48 << 10, true),
            Vendor::Amd => (64 << 10, 256, 64 << 10, true),
            // These are an M1's. Kernels that suit it suit the others too.
            _ => (52 << 10, 128, 60 << 10, false),
        };
        Self { vendor, cores, core_registers, thread_registers, core_memory, native_dot4 }
    }
}
