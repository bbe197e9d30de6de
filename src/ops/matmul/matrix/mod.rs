//! The kernel with cooperative matrices, `wgsl/kernels/matmul_matrix.wgsl`, which explains the terms.

pub(super) mod rules;

use crate::ops::product::{Product, Tile};
use crate::ops::runs::Run;
use crate::shader::{Lookup, Shader, Source, WorkgroupMemory};
use crate::{Capabilities, Format, Tier};

/// All are powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MatrixConfig {
    /// The ways that subgroups share out the rows, the tokens and the depth.
    pub groups: [u32; 3],
    /// The matrices of sums that a subgroup has, down the rows and across the tokens.
    pub sums: [u32; 2],
    pub run: u32,
    pub lanes: u32,
    pub parts: u32,
    /// Subgroups that hand on a matrix of sums at once.
    pub slots: u32,
}

impl MatrixConfig {
    pub(super) fn tile(&self, capabilities: &Capabilities, format: Format) -> Tile {
        let side = capabilities.matrix_size;
        Tile {
            threads: self.groups.iter().product::<u32>() * capabilities.subgroup_width,
            rows: self.groups[0] * self.sums[0] * side,
            vectors: self.groups[1] * self.sums[1] * side,
            lanes: self.lanes,
            run: Run::new(format, self.run),
        }
    }

    /// The lines of eight elements that a part has of each row.
    pub(super) fn part_lines(&self) -> u32 {
        self.lanes * self.run / self.parts / 8
    }

    pub(super) fn steps(&self, product: &Product) -> u32 {
        product.columns.div_ceil(self.lanes * self.run)
    }

    /// Quads from one staged row to the next. The spare line keeps a matrix's rows in different banks.
    fn pitch(&self) -> u32 {
        2 * (self.part_lines() + 1)
    }

    fn lookup(capabilities: &Capabilities, format: Format) -> Lookup {
        Lookup::among(capabilities.subgroup_width, format)
    }

    pub(super) fn memory(&self, capabilities: &Capabilities, format: Format) -> WorkgroupMemory {
        let (tile, side) = (self.tile(capabilities, format), capabilities.matrix_size);
        let staged = (tile.rows + tile.vectors) * self.pitch();
        let (element, count) = if side > 8 { (8, staged) } else { (2, 4 * staged) };
        WorkgroupMemory::default()
            .small(&["alignment", "tile_peak", "agreed_peak"])
            .array("staged", element, count)
            .array("inverse_gains", 4, tile.vectors)
            .array("floats", 4, self.slots * side * side)
            .codebook(format, Self::lookup(capabilities, format))
    }

    /// Whether its threads divide its tile evenly, and it fits the device.
    pub(crate) fn fits(&self, capabilities: &Capabilities, product: &Product) -> bool {
        let (tile, lines) = (self.tile(capabilities, product.format), self.part_lines());
        product.columns.is_multiple_of(self.run)
            && self.run >= 4 * self.parts
            && 8 * lines >= self.groups[2] * capabilities.matrix_size
            && (self.groups[2]..=self.groups.iter().product()).contains(&self.slots)
            && (lines.max(self.lanes)..=capabilities.max_threads().min(tile.rows * self.lanes))
                .contains(&tile.threads)
            && self.memory(capabilities, product.format).bytes() + 128
                <= capabilities.limits.max_compute_workgroup_storage_size
    }

    pub(super) fn shader(&self, capabilities: &Capabilities, product: &Product) -> Shader {
        let (format, tile) = (product.format, self.tile(capabilities, product.format));
        let mut shader = Shader::new("kernels/matmul_matrix.wgsl", capabilities, Tier::Matrices);
        let source = Source::rows(product.weights_alignment(), tile.run.is_dense());
        tile.run.add_to(&mut shader, source, Self::lookup(capabilities, format));
        tile.add_values(&mut shader, product)
            .unclamped(capabilities)
            .workgroup_memory(self.memory(capabilities, format))
            .constant("SIDE", capabilities.matrix_size)
            .constant("WIDTH", capabilities.subgroup_width)
            .constant("STEPS", self.steps(product))
            .constant("PARTS", self.parts)
            .constant("PART_LINES", self.part_lines())
            .constant("PITCH", self.pitch())
            .constant("OWN_ROWS", tile.rows * self.lanes / tile.threads)
            .constant("OWN_LINES", (tile.vectors * self.part_lines()).div_ceil(tile.threads))
            .constant("ROW_GROUPS", self.groups[0])
            .constant("VECTOR_GROUPS", self.groups[1])
            .constant("DEPTH_GROUPS", self.groups[2])
            .constant("DOWN", self.sums[0])
            .constant("ACROSS", self.sums[1])
            .constant("SLOTS", self.slots);
        shader
    }
}
