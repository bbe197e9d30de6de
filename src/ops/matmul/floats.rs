//! The tiled kernel in f32, `wgsl/kernels/matmul.wgsl`, which explains the terms.

use crate::ops::product::{Product, Tile};
use crate::ops::runs::Run;
use crate::shader::{Lookup, Shader, Source, WorkgroupMemory};
use crate::{Capabilities, Format, Tier};

/// All are powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FloatConfig {
    /// The threads down the rows and across the tokens.
    pub threads: [u32; 2],
    /// The sums that each has, likewise.
    pub sums: [u32; 2],
    pub run: u32,
    pub lanes: u32,
}

impl FloatConfig {
    pub(super) fn tile(&self, format: Format) -> Tile {
        let Self { threads, sums, lanes, .. } = *self;
        let (rows, vectors) = (threads[0] * sums[0], threads[1] * sums[1]);
        Tile {
            threads: threads[0] * threads[1],
            rows,
            vectors,
            lanes,
            run: Run::new(format, self.run),
        }
    }

    fn step_quads(&self) -> u32 {
        self.lanes * self.run / 4
    }

    fn memory(&self, format: Format) -> WorkgroupMemory {
        let tile = self.tile(format);
        let quads = self.step_quads() * (tile.rows + tile.vectors + 1);
        WorkgroupMemory::default().array("quads", 16, quads).codebook(format, Lookup::Floats)
    }

    /// Whether its threads divide its tile evenly, and it fits the device.
    pub(crate) fn fits(&self, capabilities: &Capabilities, product: &Product) -> bool {
        let tile = self.tile(product.format);
        let most = (tile.rows * self.lanes).min(tile.vectors * self.step_quads());
        product.columns.is_multiple_of(self.run)
            && (self.step_quads()..=most.min(capabilities.max_threads())).contains(&tile.threads)
            && self.memory(product.format).bytes()
                <= capabilities.limits.max_compute_workgroup_storage_size
    }

    pub(super) fn shader(&self, capabilities: &Capabilities, product: &Product) -> Shader {
        let tile = self.tile(product.format);
        let mut shader = Shader::new("kernels/matmul.wgsl", capabilities, Tier::Portable);
        let source = Source::rows(product.weights_alignment(), tile.run.is_dense());
        tile.run.add_to(&mut shader, source, Lookup::Floats);
        tile.add_values(&mut shader, product)
            .unclamped(capabilities)
            .workgroup_memory(self.memory(product.format))
            .constant("DOWN", self.sums[0])
            .constant("ACROSS", self.sums[1])
            .constant("OWN_ROWS", tile.rows * self.lanes / tile.threads)
            .constant("OWN_QUADS", tile.vectors * self.step_quads() / tile.threads);
        shader
    }
}

/// The default configuration, unless the rows are no whole runs.
pub(super) fn default_config(
    capabilities: &Capabilities,
    product: &Product,
) -> Option<FloatConfig> {
    // 64 sums are within a thread's registers only where it can have more than an M1's.
    let roomy = capabilities.hardware.thread_registers > 128 && !capabilities.software;
    let large = FloatConfig { threads: [16, 8], sums: [8, 8], run: 8, lanes: 2 };
    let small = FloatConfig { sums: [4, if capabilities.software { 4 } else { 8 }], ..large };
    let least = FloatConfig { threads: [8, 4], sums: [4, 4], ..large };
    // The large tile is for products that give each core several.
    let tiles = large.tile(product.format).workgroups(product.rows, product.vectors);
    let first = (roomy && tiles >= 2 * u64::from(capabilities.hardware.cores)).then_some(large);
    first.into_iter().chain([small, least]).find(|config| config.fits(capabilities, product))
}

/// The tokens from which the kernel beats matvec, which takes about twice as long for each product. A
/// part of a tile costs as much as a whole one, and so does an idle core.
pub(super) fn fewest_tokens(
    capabilities: &Capabilities,
    product: &Product,
    config: &FloatConfig,
) -> u32 {
    let tile = config.tile(product.format);
    let idle = (2 * capabilities.hardware.cores).div_ceil(product.rows.div_ceil(tile.rows).max(1));
    tile.vectors / 2 * idle + 1
}
