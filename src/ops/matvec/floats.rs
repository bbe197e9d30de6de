//! The kernel that multiplies in f32, `wgsl/kernels/matvec.wgsl`: its limits, its shader and its default
//! configuration.

use super::geometry::{Geometry, MIN_LANES, batches, longest_run, widest_team};
use super::{MatvecConfig, MatvecDesc};
use crate::error::ensure_range;
use crate::shader::{Lookup, Shader, Source, WorkgroupMemory, can_defer_scale, lattice};
use crate::{Capabilities, Format, Result, Tier};

/// The threads that a core should hold, to hide its loads behind. Apple's cores saturate at this many.
const RESIDENT: u32 = 768;
/// With fewer threads than this for each core, a product waits for memory.
const FEWEST_THREADS: u32 = 448;

fn memory(desc: &MatvecDesc, config: &MatvecConfig) -> WorkgroupMemory {
    let step = config.batch * Geometry::new(desc, *config).quads() * (config.lanes + 1);
    let sums = (config.batch * config.unroll).div_ceil(4) * config.threads;
    WorkgroupMemory::default()
        .array("quads", 16, step.max(sums))
        .codebook(desc.format, Lookup::Floats)
}

/// Requires what this kernel needs beyond what both do, and gives its workgroup memory.
pub(super) fn check(desc: &MatvecDesc, config: &MatvecConfig) -> Result<WorkgroupMemory> {
    ensure_range("threads", config.threads, (config.run / 4).into()..=u32::MAX.into())?;
    ensure_range("rounds, without integer dots,", config.rounds, 1..=1)?;
    ensure_range("fetch_groups, without integer dots,", config.fetch_groups, 1..=1)?;
    Ok(memory(desc, config))
}

/// The shader of a configuration that has been checked.
pub(super) fn shader(
    capabilities: &Capabilities,
    desc: &MatvecDesc,
    config: &MatvecConfig,
) -> Shader {
    let geometry = Geometry::new(desc, *config);
    let mut shader = Shader::new("kernels/matvec.wgsl", capabilities, Tier::Portable);
    let source = Source::rows(geometry.weights_alignment(), geometry.shape.is_dense());
    geometry.shape.add_to(&mut shader, source, Lookup::Floats);
    // The only indices that come from data are those of codebooks, and they are masked.
    geometry
        .add_values(&mut shader, desc)
        .unclamped(capabilities)
        .workgroup_memory(memory(desc, config))
        .value("x_type", if geometry.x_alignment() == 16 { "vec4<f32>" } else { "f32" })
        .constant("ROW_ALIGNMENT", geometry.weights_alignment())
        .constant("DEFERS_SCALE", config.batch == 1 && can_defer_scale(capabilities, desc.format));
    shader
}

/// The configuration for `desc`, which has been checked.
pub(super) fn default_config(capabilities: &Capabilities, desc: &MatvecDesc) -> MatvecConfig {
    let (batches, batch) = batches(desc);
    let (run, mut unroll) = lane_work(capabilities, desc, batch);
    let runs = desc.columns / run;
    // Wide formats wait for memory, which serves longer stretches of a row better.
    let wide = batch == 1 && bits(desc.format) > 6.0;
    let mut lanes = widest_team(runs, if wide { 64 } else { 32 });

    // A small matrix would leave cores idle, so its rows are shared among more lanes, and more teams.
    let starved = |lanes: u32, unroll: u32| {
        let threads = u64::from(desc.rows.div_ceil(unroll)) * u64::from(lanes * batches);
        threads < u64::from(capabilities.hardware.cores * FEWEST_THREADS)
    };
    while starved(lanes, unroll) && lanes < runs && lanes < 128 / batch.min(2) {
        lanes *= 2;
    }
    if starved(lanes, unroll) {
        unroll = unroll.min(2);
    }

    // A larger workgroup stages its vectors and its codebook for more threads, and a narrower team stages less.
    let config = |threads: u32, lanes: u32| {
        let lanes = lanes.min(threads);
        MatvecConfig {
            integer_dots: 0,
            batch,
            run,
            threads,
            lanes,
            unroll,
            rounds: 1,
            fetch_groups: 1,
        }
    };
    let least = (if lanes * run > 2048 / batch { 256 } else { 128 }).max(2 * lanes);
    let teams = (0..=lanes.ilog2()).map(|halvings| lanes >> halvings);
    let sizes = |lanes| [least, 256].map(|threads| config(capabilities.threads(threads), lanes));
    let limit = capabilities.limits.max_compute_workgroup_storage_size;
    let bytes = |config: &MatvecConfig| memory(desc, config).bytes();
    let fitting = teams.flat_map(sizes).filter(|config| bytes(config) <= limit);
    let fills_core = |config: &MatvecConfig| {
        config.lanes >= lanes.min(MIN_LANES / 2)
            && capabilities.hardware.core_memory / bytes(config) * config.threads >= RESIDENT
    };
    fitting.clone().find(fills_core).or(fitting.clone().next()).unwrap_or(config(32, 1))
}

/// The run and the rows that a lane takes at once: as many as its registers hold while a core keeps
/// [`RESIDENT`] threads.
fn lane_work(capabilities: &Capabilities, desc: &MatvecDesc, batch: u32) -> (u32, u32) {
    let format = desc.format;
    // Where weights are few bits, a longer run spreads the cost of loading and scaling them. A lattice's
    // lookups take the registers that this needs.
    let long = batch == 1 && bits(format) < 3.5 && lattice(format).is_none();
    let run = match format.is_quantized() {
        true => {
            if long {
                64
            } else {
                32
            }
        }
        false => 16 / format.block_bytes(),
    };
    let hardware = &capabilities.hardware;
    let roomy = hardware.core_registers / RESIDENT >= 80;
    // These hold the most words of each row while they decode it.
    let hungry = format == Format::Q5_K || (long && format.block_len() == 256);
    let halved = match batch {
        1 => hungry,
        _ => format.is_quantized() && (batch == 2 || !roomy),
    };
    // A software driver gains nothing from unrolling, and takes far longer to compile it.
    (longest_run(desc, run), if halved || capabilities.software { 2 } else { 4 })
}

/// The bits that a weight takes.
fn bits(format: Format) -> f32 {
    8.0 * format.block_bytes() as f32 / format.block_len() as f32
}
