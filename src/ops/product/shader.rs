//! The values of `wgsl/lib/product.wgsl`.

use super::Product;
use crate::ops::runs::Run;
use crate::shader::{Shader, wgsl_struct};

wgsl_struct! {
    /// A dispatch sees some rows of the matrix and some of the vectors. A `skip` is the bytes from the
    /// start of a binding to the first of them.
    pub(in crate::ops) struct Params {
        pub rows: u32,
        pub vectors: u32,
        pub weights_skip: u32,
        pub x_skip: u32,
        pub bias_skip: u32,
        pub output_skip: u32,
        /// Elements of their bindings from one vector to the next.
        pub x_stride: u32,
        pub output_stride: u32,
    }
}

/// What a workgroup takes of a product, and how its threads read the rows.
#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct Tile {
    pub threads: u32,
    pub rows: u32,
    pub vectors: u32,
    /// The threads that read neighbouring runs of a row.
    pub lanes: u32,
    pub run: Run,
}

impl Tile {
    /// The workgroups for `rows` rows by `vectors` vectors.
    pub fn workgroups(&self, rows: u32, vectors: u32) -> u64 {
        u64::from(rows.div_ceil(self.rows)) * u64::from(vectors.div_ceil(self.vectors))
    }

    /// Gives `shader` the values that every product's kernel takes, but for the operand `w`.
    pub fn add_values<'a>(&self, shader: &'a mut Shader, product: &Product) -> &'a mut Shader {
        shader
            .params::<Params>(if product.recorded { &["vectors"] } else { &[] })
            .constant("THREADS", self.threads)
            .constant("LANES", self.lanes)
            .constant("ROWS", self.rows)
            .constant("VECTORS", self.vectors)
            .constant("BATCHED", self.vectors < product.vectors)
            .constant("ACCUMULATE", product.accumulate)
            .constant("HAS_BIAS", product.bias)
            .constant("ROW_RUNS", product.columns / self.run.len())
            .constant("ROW_BYTES", product.row_bytes())
            .constant("ROW_ALIGNMENT", product.weights_alignment())
            .constant("QUADS", self.run.len().div_ceil(4))
            .constant("SINGLES", self.run.quads == 0)
    }
}
