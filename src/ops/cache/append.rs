//! Quantizing a step's new rows into a store.

use std::ops::Range;

use super::KvCacheDesc;
use super::desc::OCTET;
use super::store::{self, Store};
use super::tables::add_header;
use crate::gpu::{Dispatch, Window};
use crate::ops::quantize::THREADS;
use crate::ops::rows::{Rows, cut};
use crate::shader::{Shader, wgsl_struct};
use crate::{Capabilities, Context, Format, Region, Result, Tier};

wgsl_struct! {
    /// A dispatch sees some rows of each operand. A `skip` is the bytes from the start of a binding to
    /// the first of them.
    struct Params {
        row_units: u32,
        kv_heads: u32,
        /// Rows of the destination from one head to the next, and from K to V.
        head_rows: u32,
        source_stride: u32,
        source_first: u32,
        source_rows: u32,
        first_skip: u32,
        second_skip: u32,
        destination_first: u32,
        destination_rows: u32,
        destination_skip: u32,
        /// The layer's number.
        layer: u32,
    }
}

/// The dispatches that append to one store of one layer.
#[derive(Clone, Debug)]
pub(super) struct Append {
    store: Store,
    /// Each with the source rows that it reads.
    launches: Vec<(Range<u32>, Dispatch)>,
}

/// Elements that one thread encodes.
fn unit_len(format: Format) -> u32 {
    format.block_len().max(4)
}

/// The kernel for `sources` operands of `format`.
pub(super) fn shader(capabilities: &Capabilities, format: Format, sources: u32) -> Shader {
    let mut shader = Shader::new("kernels/cache_append.wgsl", capabilities, Tier::Portable);
    add_header(&mut shader)
        .constant("THREADS", capabilities.threads(THREADS))
        .constant("SOURCES", sources)
        .params::<Params>(&["row_count", "tag"])
        .encoder(format, unit_len(format));
    shader
}

impl Append {
    /// Binds `sources`, one for each of the store's operands, to each of its `pieces`.
    pub fn bind(
        context: &Context,
        desc: &KvCacheDesc,
        store: Store,
        pieces: &[store::Piece],
        sources: &[(&'static str, &Region)],
        places: &Window,
        layer: u32,
    ) -> Result<Self> {
        let capabilities = context.capabilities();
        let kernel = context.compile(&shader(capabilities, store.format, store.operands))?;
        let rows = desc.sequences * desc.most_tokens() * desc.kv_heads;
        let sources = [sources[0], sources[sources.len() - 1]].map(|(what, region)| {
            Rows::packed(capabilities, what, region, 4 * u64::from(store.len), 16)
        });
        sources.iter().try_for_each(|source| source.check(rows))?;

        let row_units = store.len / unit_len(store.format);
        let workgroups = capabilities.max_workgroups() / u64::from(store.operands);
        let most = workgroups * u64::from(capabilities.threads(THREADS)) / u64::from(row_units);
        let mut launches = Vec::new();
        for from in cut(sources, rows, most)? {
            let (first, second) = (sources[0].window(&from)?, sources[1].window(&from)?);
            for to in pieces {
                let params = Params {
                    row_units,
                    kv_heads: desc.kv_heads,
                    head_rows: store.slots,
                    source_stride: store.operand_rows,
                    source_first: from.start,
                    source_rows: from.len() as u32,
                    first_skip: first.skip,
                    second_skip: second.skip,
                    destination_first: to.octets.start * OCTET,
                    destination_rows: to.octets.len() as u32 * OCTET,
                    destination_skip: to.window.skip,
                    layer,
                };
                let dispatch = context
                    .bind(&kernel)
                    .params(&params)
                    .storage("first", &first)
                    .storage("second", &second)
                    .storage("tables", places)
                    .storage("destination", &to.window)
                    .finish()?;
                launches.push((from.clone(), dispatch));
            }
        }
        Ok(Self { store, launches })
    }

    /// Records appending the first `rows` rows of each source, for the step with `tag`.
    pub fn record(
        &self,
        capabilities: &Capabilities,
        pass: &mut wgpu::ComputePass<'_>,
        rows: u32,
        tag: u32,
    ) -> Result<()> {
        let Store { format, len, operands, .. } = self.store;
        for (from, dispatch) in self.launches.iter().take_while(|(from, _)| from.start < rows) {
            let units =
                u64::from(from.end.min(rows) - from.start) * u64::from(len / unit_len(format));
            let workgroups = units.div_ceil(capabilities.threads(THREADS).into());
            dispatch.record(
                pass,
                [rows, tag],
                capabilities.grid(workgroups * u64::from(operands))?,
            );
        }
        Ok(())
    }
}
