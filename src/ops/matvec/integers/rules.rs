//! When the integer kernel is the default, and its default configuration.

use super::staging::Staging;
use crate::ops::matvec::geometry::{MIN_LANES, batches, longest_run, widest_team};
use crate::ops::matvec::{MatvecConfig, MatvecDesc};
use crate::shader::WorkgroupMemory;
use crate::{Capabilities, Format, Tier, Vendor};

/// The registers that a thread takes for one vector. For several it takes twice as many.
const REGISTERS: u32 = 128;
/// The elements of all its vectors that a lane keeps in them.
const ELEMENTS: u32 = 128;
/// The most rows that a team takes.
const MAX_DEPTH: u32 = 64;
/// Teams wanted in a workgroup. They share the reading of x, in pieces of 64 bytes.
const TEAMS: u32 = 4;
/// The most bytes of weights that a thread multiplies in a round, and the most weights.
const ROUND_BYTES: u32 = 80;
const ROUND_WEIGHTS: u32 = 128;
/// With fewer weights than this for each core, converting x takes longer than integers save.
const FEWEST_WEIGHTS: u64 = 30_000;

/// Whether the kernel is the better one. Its three dots for four weights spare instructions only where
/// they are native, and on AMD's GPUs not even there.
pub(in crate::ops::matvec) fn suits(capabilities: &Capabilities, desc: &MatvecDesc) -> bool {
    let hardware = &capabilities.hardware;
    desc.format.is_quantized()
        && capabilities.tier >= Tier::Subgroups
        && hardware.native_dot4
        && hardware.vendor == Vendor::Nvidia
        && u64::from(desc.rows) * u64::from(desc.columns)
            >= FEWEST_WEIGHTS * u64::from(hardware.cores)
}

/// The configuration for `desc`, which has been checked and is quantized.
pub(in crate::ops::matvec) fn default_config(
    capabilities: &Capabilities,
    desc: &MatvecDesc,
) -> MatvecConfig {
    let (batches, batch) = batches(desc);
    let resident = capabilities.hardware.core_registers / REGISTERS / batch.min(2);
    let run = longest_run(desc, (ELEMENTS / batch).min(64));
    let runs = desc.columns / run;
    let staging = |config: &MatvecConfig| Staging::new(capabilities, desc, config);
    let bytes = |config: &MatvecConfig| staging(config).memory().bytes();
    let limit = capabilities.limits.max_compute_workgroup_storage_size;

    let one_row_each = |threads: u32| {
        let lanes = widest_team(runs, (threads / TEAMS).max(MIN_LANES));
        let threads = threads.max(lanes);
        MatvecConfig {
            integer_dots: 1,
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
        WorkgroupMemory::default().codebook(desc.format, staging(&one_row_each(256)).lookup);
    let large = batch == 1 && (widest_team(runs, 128) == 128 || codebook.bytes() >= 8 << 10);
    let mut least = one_row_each(capabilities.threads(if large { 512 } else { 256 }));
    while bytes(&least) > limit && least.threads > MIN_LANES {
        least = one_row_each(least.threads / 2);
    }

    // The product is cut into as many threads as run at once, since each starts by converting its part of x.
    let running = if capabilities.software { 1024 } else { capabilities.hardware.cores * resident };
    let teams = (running / batches / least.lanes).max(1);
    let depth = desc.rows.div_ceil(teams).clamp(1, MAX_DEPTH);
    let by_bytes = ROUND_BYTES * least.lanes / staging(&least).step_bytes();
    let most = by_bytes.min(ROUND_WEIGHTS / run).clamp(1, 4);
    // A software driver gains nothing from unrolling, and takes far longer to compile it.
    let most = if capabilities.software { 1 } else { most.min(depth) };
    let even = |unroll: &u32| depth.next_multiple_of(*unroll) - depth <= depth / 8;
    let depths = |unroll: u32| {
        (1..=depth.div_ceil(unroll)).map(move |rounds| MatvecConfig { unroll, rounds, ..least })
    };
    let share = capabilities.hardware.core_memory / resident * least.threads;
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
