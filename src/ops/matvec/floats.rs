//! The kernel that multiplies in f32, `wgsl/kernels/matvec.wgsl`: its limits, its shader and its default
//! configuration.

use super::geometry::{Geometry, MIN_LANES, batches, longest_run, widest_team};
use super::{MatvecConfig, MatvecDesc};
use crate::error::ensure_range;
use crate::ops::product::Product;
use crate::shader::{Lookup, Shader, Source, WorkgroupMemory, can_defer_scale};
use crate::{Capabilities, Format, Result, Tier};

/// The workgroup memory for each thread with which an M1's core holds the 768 threads that saturate it.
const THREAD_BYTES: u32 = 80;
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
    product: &Product,
    config: &MatvecConfig,
) -> Shader {
    let desc = &MatvecDesc::from(product);
    let geometry = Geometry::new(desc, *config);
    let mut shader = Shader::new("kernels/matvec.wgsl", capabilities, Tier::Portable);
    let source = Source::rows(product.weights_alignment(), geometry.shape.is_dense());
    geometry.shape.add_to(&mut shader, source, Lookup::Floats);
    // The only indices that come from data are those of codebooks, and they are masked.
    geometry
        .tile()
        .add_values(&mut shader, product)
        .constant("UNROLL", config.unroll)
        .unclamped(capabilities)
        .workgroup_memory(memory(desc, config))
        .value("x_type", if config.run >= 4 { "vec4<f32>" } else { "f32" })
        .constant("DEFERS_SCALE", config.batch == 1 && can_defer_scale(capabilities, desc.format));
    shader
}

/// The configuration for `desc`, which has been checked.
pub(super) fn default_config(capabilities: &Capabilities, desc: &MatvecDesc) -> MatvecConfig {
    let (batches, batch) = batches(desc);
    let LaneWork { run, mut unroll, most_lanes } = LaneWork::new(capabilities, desc.format, batch);
    let run = longest_run(desc, run);
    let runs = desc.columns / run;
    let mut lanes = widest_team(runs, most_lanes);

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
    let sizes = |lanes: u32| {
        [128, 256].map(|threads: u32| config(capabilities.threads(threads.max(2 * lanes)), lanes))
    };
    let bytes = |config: &MatvecConfig| memory(desc, config).bytes();
    let limit = capabilities.limits.max_compute_workgroup_storage_size;
    let teams = (0..=lanes.ilog2()).map(|halvings| lanes >> halvings);
    let mut fitting = teams.flat_map(sizes).filter(|config| bytes(config) <= limit);
    let fills_core = |config: &MatvecConfig| {
        bytes(config) <= THREAD_BYTES * config.threads && config.lanes >= lanes.min(MIN_LANES)
    };
    fitting.clone().find(fills_core).or(fitting.next()).unwrap_or(config(32, 1))
}

/// What a lane takes in one step, on a large matrix.
struct LaneWork {
    run: u32,
    unroll: u32,
    most_lanes: u32,
}

impl LaneWork {
    /// As much as a thread's registers hold while a core keeps 768 threads. Those are 68 on an M1.
    fn new(capabilities: &Capabilities, format: Format, batch: u32) -> Self {
        let tight = capabilities.hardware.core_registers < 768 * 80;
        let (run, unroll, most_lanes) = match format {
            // Plain floats are a line to a lane. Most wait for memory, which serves long stretches better.
            Format::F8_E4M3 => (16, 4, 32),
            _ if !format.is_quantized() => {
                (16 / format.block_bytes(), 4, if batch == 1 { 64 } else { 32 })
            }
            _ if batch > 1 => (32, if tight || batch == 2 { 2 } else { 4 }, 32),
            // With few bits to a weight, a longer run spreads the cost of its loads and scales.
            Format::Q1_0 | Format::Q2_0 | Format::Q2_K | Format::TQ1_0 | Format::TQ2_0 => {
                (64, 4, 32)
            }
            // These hold many words of each row while they decode it.
            Format::Q3_K => (64, 2, 32),
            Format::Q5_K if tight => (32, 2, 32),
            Format::Q6_K if tight => (32, 3, 32),
            Format::Q6_K => (32, 2, 32),
            // Its words straddle, and a fifth row spreads the vector's share of the instructions.
            Format::Q8_0 if tight => (32, 5, 32),
            Format::Q8_0 | Format::Q8_1 | Format::Q8_K => (32, 4, 64),
            _ => (32, 4, 32),
        };
        // A software driver gains nothing from unrolling, and takes far longer to compile it.
        Self { run, unroll: if capabilities.software { 2 } else { unroll }, most_lanes }
    }
}
