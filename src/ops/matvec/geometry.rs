//! How a product is shared out among threads. `wgsl/kernels/matvec.wgsl` explains the terms.

use super::MatvecDesc;
use crate::ops::runs::Run;
use crate::shader::{Lookup, WorkgroupMemory};
use crate::{Capabilities, Format, Tier};

/// The threads that a large GPU runs at once with this kernel's registers: 512 on each unit.
/// A product is cut into about that many, since each thread starts by converting its part of x.
const RESIDENT_THREADS: u32 = 512;
/// The most vectors that a workgroup multiplies.
const MAX_BATCH: u32 = 4;
/// The most rows that a team takes.
const MAX_DEPTH: u32 = 64;
/// Teams wanted in a workgroup. They share the reading of x, in pieces of 64 bytes.
const TEAMS: u32 = 4;
/// The fewest lanes of a team that takes several steps. A step is then whole blocks.
const MIN_LANES: u32 = 16;
/// The most bytes of weights that a thread multiplies in a round, and the most weights.
const ROUND_BYTES: u32 = 80;
const ROUND_WEIGHTS: u32 = 128;

/// How weights meet vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arithmetic {
    /// `dot_f32.wgsl`
    Floats,
    /// `dot_int8.wgsl`
    Integers,
}

impl Arithmetic {
    /// Integer dots win where they are one instruction. Apple GPUs have none, and a browser does not
    /// say what its GPU has.
    fn choose(capabilities: &Capabilities, format: Format) -> Self {
        let native = matches!(capabilities.backend, wgpu::Backend::Vulkan | wgpu::Backend::Dx12)
            && capabilities.tier >= Tier::Subgroups
            && capabilities.apple.family == 0;
        if native && format.is_quantized() { Self::Integers } else { Self::Floats }
    }

    /// The registers that four elements of a vector take.
    pub fn quad_words(self) -> u32 {
        match self {
            Self::Floats => 4,
            Self::Integers => 3,
        }
    }

    /// The elements of all its vectors that a lane can keep in registers.
    fn elements(self) -> u32 {
        match self {
            Self::Floats => 64,
            Self::Integers => 128,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct Geometry {
    pub(super) arithmetic: Arithmetic,
    pub(super) lookup: Lookup,
    pub(super) run: Run,
    pub(super) row_bytes: u32,
    /// Vectors that a workgroup multiplies.
    pub(super) vectors: u32,
    pub(super) threads: u32,
    pub(super) lanes: u32,
    /// Rows that a team takes in a round.
    pub(super) unroll: u32,
    pub(super) rounds: u32,
}

impl Geometry {
    /// The geometry for `desc`, which has been checked.
    pub fn new(capabilities: &Capabilities, desc: &MatvecDesc) -> Self {
        let format = desc.format;
        let arithmetic = Arithmetic::choose(capabilities, format);
        let lookup = match arithmetic {
            Arithmetic::Floats => Lookup::Staged,
            Arithmetic::Integers => Lookup::among(capabilities.subgroup_width, format),
        };
        let batches = desc.vectors.div_ceil(MAX_BATCH);
        let vectors = desc.vectors.div_ceil(batches);
        let run = run(desc, arithmetic.elements() / vectors);
        let row_bytes = desc.columns / format.block_len() * format.block_bytes();
        let runs = desc.columns / run.len();
        let memory = capabilities.limits.max_compute_workgroup_storage_size;
        let fits = |geometry: &Self| geometry.memory().bytes() <= memory;

        // A large workgroup takes a long row in fewer steps, and expands a large codebook less often.
        // It leaves a thread too few registers for several vectors.
        let codebook = WorkgroupMemory::default().codebook(format, lookup);
        let large = vectors == 1 && (lanes(runs, 128) == 128 || codebook.bytes() >= 8 << 10);
        let least = |threads: u32| {
            let lanes = lanes(runs, (threads / TEAMS).max(MIN_LANES));
            let threads = threads.max(lanes);
            Self {
                arithmetic,
                lookup,
                run,
                row_bytes,
                vectors,
                threads,
                lanes,
                unroll: 1,
                rounds: 1,
            }
        };
        let mut least_work = least(capabilities.threads(if large { 512 } else { 256 }));
        while !fits(&least_work) && least_work.threads > MIN_LANES {
            least_work = least(least_work.threads / 2);
        }

        let resident = if capabilities.software {
            1024
        } else {
            capabilities.hardware.cores * RESIDENT_THREADS / vectors.min(2)
        };
        let teams = (resident / batches / least_work.lanes).max(1);
        let depth = desc.rows.div_ceil(teams).clamp(1, MAX_DEPTH);
        // A software driver gains nothing from unrolling, and takes far longer to compile it.
        let most = if capabilities.software { 1 } else { least_work.most_unroll().min(depth) };
        let even = |unroll: &u32| depth.next_multiple_of(*unroll) - depth <= depth / 8;
        let depths = |unroll: u32| {
            (1..=depth.div_ceil(unroll)).map(move |rounds| Self { unroll, rounds, ..least_work })
        };
        let share = capabilities.hardware.core_memory / RESIDENT_THREADS
            * vectors.min(2)
            * least_work.threads;
        // If even one round exceeds the share, a workgroup has its unit to itself in any case.
        let share = if least_work.memory().bytes() < share { share.min(memory) } else { memory };
        let candidates = (1..=most).filter(even).flat_map(depths);
        // Falling short of the depth costs a second wave of workgroups, which no unrolling makes up for.
        let merit =
            |geometry: &Self| ((geometry.unroll * geometry.rounds).min(depth), geometry.unroll);
        candidates
            .filter(|geometry| geometry.memory().bytes() <= share)
            .max_by_key(merit)
            .unwrap_or(least_work)
    }

    fn most_unroll(&self) -> u32 {
        let by_bytes = ROUND_BYTES * self.lanes / self.step_bytes();
        by_bytes.min(ROUND_WEIGHTS / self.run.len()).clamp(1, 4)
    }

    pub(super) fn teams(&self) -> u32 {
        self.threads / self.lanes
    }

    /// Rows that a workgroup multiplies.
    pub(super) fn rows(&self) -> u32 {
        self.teams() * self.unroll * self.rounds
    }

    /// From five bits a weight the wait is for memory, and a second fetch group hides it. Below that, the
    /// arithmetic needs the registers more.
    pub(super) fn fetch_groups(&self) -> u32 {
        let format = self.run.format;
        let wide = 8 * format.block_bytes() >= 5 * format.block_len();
        if wide && self.rounds > 1 && self.threads >= 128 { 2 } else { 1 }
    }

    /// Lanes whose sums become one after each round.
    pub(super) fn fold(&self) -> u32 {
        self.lanes.min(16)
    }

    /// The bytes of a row that a team covers in one step.
    pub(super) fn step_bytes(&self) -> u32 {
        let format = self.run.format;
        (self.lanes * self.run.len()).div_ceil(format.block_len()) * format.block_bytes()
    }

    /// Whether every step of every row starts on a line of 16 bytes.
    pub(super) fn whole_lines(&self) -> bool {
        (self.row_bytes | self.step_bytes()).is_multiple_of(16)
    }

    /// The lines that hold a step of a row.
    pub(super) fn row_lines(&self) -> u32 {
        self.step_bytes().div_ceil(16) + u32::from(!self.whole_lines())
    }

    pub(super) fn round_lines(&self) -> u32 {
        self.teams() * self.unroll * self.row_lines()
    }

    /// The lines that hold a run of a vector: an odd number, so that lanes read from different banks.
    pub(super) fn run_lines(&self) -> u32 {
        (self.run.len().div_ceil(4) * self.arithmetic.quad_words()).div_ceil(4) | 1
    }

    /// Room for a step of a vector, or for a round of weights and what a decoder loads past its end.
    fn stage_lines(&self) -> u32 {
        (self.lanes * self.run_lines()).max(self.round_lines() + 2)
    }

    /// Floats from the sums of one fold to those of the next.
    pub(super) fn fold_pitch(&self) -> u32 {
        self.fold() + self.fold() / 4
    }

    pub(super) fn memory(&self) -> WorkgroupMemory {
        let folds = self.vectors * self.unroll * self.threads / self.fold();
        WorkgroupMemory::default()
            .array("w_data", 4, 4 * self.stage_lines())
            .array("posted", 4, folds * self.fold_pitch())
            .array("totals", 4, folds * self.rounds)
            .array("peaks", 4, self.threads)
            .codebook(self.run.format, self.lookup)
    }

    /// What the kernel takes the address of every row of weights to be a multiple of.
    pub(super) fn weights_alignment(&self) -> u32 {
        1 << self.row_bytes.trailing_zeros().min(4)
    }

    /// The bytes that the kernel loads from a vector at once.
    pub(super) fn x_alignment(&self) -> u32 {
        4 * self.run.len().min(4)
    }
}

/// The run of at most `longest` elements that uses the most of each word it loads.
fn run(desc: &MatvecDesc, longest: u32) -> Run {
    let format = desc.format;
    let divisor = 1 << desc.columns.trailing_zeros();
    if !format.is_quantized() {
        // Single bytes take long to decode, so two lines of them share the rest of a run's cost.
        let len = if format.block_bytes() == 1 { 32 } else { 16 / format.block_bytes() };
        return Run { format, groups: 1, quads: len.min(1 << longest.ilog2()).min(divisor) / 4 };
    }
    // How many groups have their codes in the same bytes.
    let interleaved = match format {
        Format::Q2_K | Format::Q3_K | Format::Q6_K | Format::TQ2_0 => 4,
        Format::Q4_K | Format::Q5_K => 2,
        _ => 1,
    };
    let len = 1 << longest.min(64).min(divisor).ilog2();
    let groups = (len / 32).max(interleaved.min(len / 8));
    Run { format, groups, quads: len / 4 / groups }
}

/// The widest team, of up to `most` lanes, that leaves few of them idle in a row of `runs`.
fn lanes(runs: u32, most: u32) -> u32 {
    let mut lanes = runs.next_power_of_two().min(most);
    while lanes > MIN_LANES && runs.next_multiple_of(lanes) - runs > runs / 6 {
        lanes /= 2;
    }
    lanes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_fits_workgroup_memory_and_steps_by_whole_blocks() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut capabilities = Capabilities::portable(wgpu::Backend::Vulkan);
            let memory = rng.u32(1..=3) << 14;
            capabilities.tier = Tier::ALL[rng.usize(0..3)];
            capabilities.limits.max_compute_workgroup_storage_size = memory;
            capabilities.limits.max_compute_invocations_per_workgroup = 128 << rng.u32(0..4);
            capabilities.limits.max_compute_workgroup_size_x = 1024;
            let format = Format::ALL[rng.usize(0..Format::ALL.len())];
            let desc = MatvecDesc {
                format,
                rows: rng.u32(..) >> rng.u32(0..32),
                columns: (format.block_len() * rng.u32(1..100)) << rng.u32(0..8),
                vectors: rng.u32(1..=8),
                accumulate: false,
            };
            let geometry = Geometry::new(&capabilities, &desc);
            let step = geometry.lanes * geometry.run.len();
            assert!(geometry.memory().bytes() <= memory, "{desc:?}: {geometry:?}");
            assert!(geometry.threads <= capabilities.max_threads(), "{desc:?}: {geometry:?}");
            assert!(step.is_multiple_of(format.block_len()), "{desc:?}: {geometry:?}");
        }
    }
}
