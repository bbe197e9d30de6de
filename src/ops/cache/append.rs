//! Quantizing a step's new rows into a store.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::KvCacheDesc;
use super::desc::OCTET;
use super::store::{self, Store};
use super::tables::add_header;
use crate::gpu::{Dispatch, Shader, Window, wgsl};
use crate::ops::quantize::{THREADS, add_encoder};
use crate::ops::rows::{Rows, cut};
use crate::{Capabilities, Context, Format, Region, Result, Tier};

/// Mirrors `Piece` in `wgsl/cache/append.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Piece {
    row_units: u32,
    kv_heads: u32,
    head_rows: u32,
    source_stride: u32,
    source_first: u32,
    source_rows: u32,
    source_skips: [u32; 2],
    destination_first: u32,
    destination_rows: u32,
    destination_skip: u32,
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
    let mut shader = Shader::new("wgquant append", capabilities, Tier::Portable);
    add_header(&mut shader)
        .constant("THREADS", capabilities.threads(THREADS))
        .constant("SOURCES", sources)
        .uniform::<Piece>("piece", "Piece")
        .scalar("row_count")
        .scalar("tag")
        .input("first", "vec4<f32>", 16)
        .input("second", "vec4<f32>", 16)
        .input("tables", "u32", 4)
        .output("destination", "atomic<u32>", 4)
        .include(wgsl!("common/grid"))
        .include(wgsl!("cache/append"));
    add_encoder(&mut shader, format, unit_len(format));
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
                let piece = Piece {
                    row_units,
                    kv_heads: desc.kv_heads,
                    head_rows: store.slots,
                    source_stride: store.operand_rows,
                    source_first: from.start,
                    source_rows: from.len() as u32,
                    source_skips: [first.skip, second.skip],
                    destination_first: to.octets.start * OCTET,
                    destination_rows: to.octets.len() as u32 * OCTET,
                    destination_skip: to.window.skip,
                };
                let windows = [&first, &second, places, &to.window];
                let dispatch = context.bind(&kernel, bytemuck::bytes_of(&piece), windows)?;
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
