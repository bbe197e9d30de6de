//! The matvec kernel's default configuration.

use super::geometry::Geometry;
use super::{MatvecConfig, MatvecDesc};
use crate::shader::WorkgroupMemory;
use crate::{Capabilities, Format, Tier, Vendor};

/// The most vectors that a workgroup multiplies.
const MAX_BATCH: u32 = 4;
/// The most rows that a team takes.
const MAX_DEPTH: u32 = 64;
/// Teams wanted in a workgroup. They share the reading of x, in pieces of 64 bytes.
const TEAMS: u32 = 4;
/// The fewest lanes of a team that takes several steps. A step is then whole blocks.
const MIN_LANES: u32 = 16;

/// What a thread's registers are spent on.
struct Budget {
    /// The threads that a core should hold.
    resident: u32,
    /// The elements of all its vectors that a lane keeps.
    elements: u32,
    /// The most bytes of weights that a thread fetches for a round.
    round_bytes: u32,
    /// The most weights that it multiplies in a round.
    round_weights: u32,
}

impl Budget {
    fn new(capabilities: &Capabilities, integer_dots: bool, vectors: u32) -> Self {
        let _ = capabilities;
        let elements = if integer_dots { 128 } else { 64 };
        Self { resident: 512 / vectors.min(2), elements, round_bytes: 80, round_weights: 128 }
    }
}

/// Whether integer dots beat f32. They take three instructions for four weights, and more registers,
/// so on AMD's GPUs they lose even where they are native.
fn integers_pay(capabilities: &Capabilities, format: Format) -> bool {
    let hardware = &capabilities.hardware;
    format.is_quantized()
        && capabilities.tier >= Tier::Subgroups
        && hardware.native_dot4
        && hardware.vendor == Vendor::Nvidia
}

/// The configuration for `desc`, which has been checked.
pub(crate) fn default_config(capabilities: &Capabilities, desc: &MatvecDesc) -> MatvecConfig {
    let integer_dots = integers_pay(capabilities, desc.format);
    let batches = desc.vectors.div_ceil(MAX_BATCH);
    let batch = desc.vectors.div_ceil(batches);
    let budget = Budget::new(capabilities, integer_dots, batch);
    let run = run(desc, budget.elements / batch);
    let runs = desc.columns / run;
    let geometry = |config: &MatvecConfig| Geometry::new(capabilities, desc, *config);
    let bytes = |config: &MatvecConfig| geometry(config).memory().bytes();
    let limit = capabilities.limits.max_compute_workgroup_storage_size;

    let one_row_each = |threads: u32| {
        let lanes = lanes(runs, (threads / TEAMS).max(MIN_LANES));
        let (integer_dots, threads) = (integer_dots.into(), threads.max(lanes));
        MatvecConfig {
            integer_dots,
            batch,
            run,
            threads,
            lanes,
            unroll: 1,
            rounds: 1,
            fetch_groups: 1,
        }
    };
    // A large workgroup takes a long row in fewer steps, and expands a large codebook less often.
    let codebook =
        WorkgroupMemory::default().codebook(desc.format, geometry(&one_row_each(256)).lookup);
    let large = budget.resident.is_multiple_of(512)
        && (lanes(runs, 128) == 128 || codebook.bytes() >= 8 << 10);
    let mut least = one_row_each(capabilities.threads(if large { 512 } else { 256 }));
    while bytes(&least) > limit && least.threads > MIN_LANES {
        least = one_row_each(least.threads / 2);
    }

    // The product is cut into as many threads as run at once, since each starts by converting its part of x.
    let resident =
        if capabilities.software { 1024 } else { capabilities.hardware.cores * budget.resident };
    let teams = (resident / batches / least.lanes).max(1);
    let depth = desc.rows.div_ceil(teams).clamp(1, MAX_DEPTH);
    let by_bytes = budget.round_bytes * least.lanes / geometry(&least).step_bytes();
    let most = by_bytes.min(budget.round_weights / run).clamp(1, 4);
    // A software driver gains nothing from unrolling, and takes far longer to compile it.
    let most = if capabilities.software { 1 } else { most.min(depth) };
    let even = |unroll: &u32| depth.next_multiple_of(*unroll) - depth <= depth / 8;
    let depths = |unroll: u32| {
        (1..=depth.div_ceil(unroll)).map(move |rounds| MatvecConfig { unroll, rounds, ..least })
    };
    let share = capabilities.hardware.core_memory / budget.resident * least.threads;
    // If even one round exceeds the share, a workgroup has its core to itself in any case.
    let share = if bytes(&least) < share { share.min(limit) } else { limit };
    // Falling short of the depth costs a second wave of workgroups, which no unrolling makes up for.
    let merit = |config: &MatvecConfig| ((config.unroll * config.rounds).min(depth), config.unroll);
    let candidates = (1..=most).filter(even).flat_map(depths);
    let config =
        candidates.filter(|config| bytes(config) <= share).max_by_key(merit).unwrap_or(least);
    MatvecConfig { fetch_groups: fetch_groups(desc.format, &config), ..config }
}

/// From five bits a weight the wait is for memory, and a second fetch group hides it. Below that, the
/// arithmetic needs the registers more.
fn fetch_groups(format: Format, config: &MatvecConfig) -> u32 {
    let wide = 8 * format.block_bytes() >= 5 * format.block_len();
    if wide && config.rounds > 1 && config.threads >= 128 { 2 } else { 1 }
}

/// The run of at most `longest` elements.
fn run(desc: &MatvecDesc, longest: u32) -> u32 {
    let wanted = match desc.format.block_bytes() {
        _ if desc.format.is_quantized() => 64,
        // Single bytes take long to decode, so two lines of them share the rest of a run's cost.
        1 => 32,
        bytes => 16 / bytes,
    };
    let len = wanted.min(1 << longest.ilog2()).min(1 << desc.columns.trailing_zeros());
    if len < 4 { 1 } else { len }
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
    fn every_shape_gets_a_configuration_that_passes_its_check() {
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
            let config = default_config(&capabilities, &desc);
            assert_eq!(config.check(&capabilities, &desc), Ok(()), "{desc:?}: {config:?}");
        }
    }
}
