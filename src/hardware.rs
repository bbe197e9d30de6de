//! What a GPU is made of, as far as the default rules ask. No graphics API reports all of it.

use std::fmt;

use crate::Result;
use crate::error::ensure_range;

/// Several times what any GPU has, and few enough that no rule overflows.
pub(crate) const MAX_CORES: u32 = 1024;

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

impl Vendor {
    /// Each vendor's PCI id, and the words by which an adapter or a browser names it.
    const KNOWN: [(Self, u32, &[&str]); 5] = [
        (Self::Apple, 0x106b, &["apple"]),
        (Self::Nvidia, 0x10de, &["nvidia"]),
        (Self::Amd, 0x1002, &["amd", "radeon"]),
        (Self::Intel, 0x8086, &["intel"]),
        (Self::Qualcomm, 0x5143, &["qualcomm", "adreno"]),
    ];

    /// The name in lower case, as it prints.
    pub fn name(self) -> &'static str {
        Self::KNOWN.iter().find(|known| known.0 == self).map_or("unknown", |known| known.2[0])
    }

    pub(crate) fn with_pci_id(id: u32) -> Option<Self> {
        Self::KNOWN.iter().find(|known| known.1 == id).map(|known| known.0)
    }

    /// The vendor that the first such word of `text` names.
    pub(crate) fn named_in(text: &str) -> Option<Self> {
        text.to_lowercase().split(|letter: char| !letter.is_alphanumeric()).find_map(|word| {
            Self::KNOWN.iter().find(|known| known.2.contains(&word)).map(|known| known.0)
        })
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What a system, a driver or a browser says of a GPU, beyond what wgpu passes on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reported {
    pub vendor: Option<Vendor>,
    pub cores: Option<u32>,
    pub native_dot4: Option<bool>,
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
    /// How many cores it has, from 1 to 1,024.
    pub cores: u32,
    /// The 32-bit registers that a core's threads share, from 8,192 to 2^20.
    pub core_registers: u32,
    /// The most registers that one thread can have, from 32 to 256.
    pub thread_registers: u32,
    /// The bytes of workgroup memory that a core's workgroups share, from 4 KiB to 1 MiB.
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

    /// Requires numbers that some GPU could have. A core then holds 32 threads of any kernel.
    pub(crate) fn check(&self) -> Result<()> {
        ensure_range("cores", self.cores, 1..=MAX_CORES.into())?;
        ensure_range("core_registers", self.core_registers, 8 << 10..=1 << 20)?;
        ensure_range("thread_registers", self.thread_registers, 32..=256)?;
        ensure_range("core_memory", self.core_memory, 4 << 10..=1 << 20)
    }
}
